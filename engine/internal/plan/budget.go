package plan

import (
	"fmt"

	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/netpolicy/broker"
)

// Caps are the request's limits on what the harness may spend.
func Caps(req *request.Request) broker.Caps {
	return broker.Caps{Turns: req.MaxTurns, CostUSD: req.MaxCostUSD, Tokens: req.MaxTokens}
}

// Prices are those that the request gives.
func Prices(req *request.Request) broker.Prices {
	prices := broker.Prices{}
	for model, price := range req.Prices {
		prices[model] = broker.Price(price)
	}
	return prices
}

// planBudget says before the launch which caps cannot be metered.
func (d *draft) planBudget() error {
	if err := Prices(d.req).Check(); err != nil {
		return fmt.Errorf("--prices: %w", err)
	}
	if d.network.Broker != nil {
		model := d.task.Model()
		if _, priced := Prices(d.req).Find(model); d.req.MaxCostUSD > 0 && model != "" && !priced {
			d.network.Broker.Warned = broker.UnpricedWarning(model)
			d.warn("%s", d.network.Broker.Warned)
		}
		return nil
	}
	if _, missing := d.task.FindCredential(); missing != nil {
		return nil //nolint:nilerr // the run ends on that, and a key would bring the broker
	}
	if d.req.MaxCostUSD > 0 {
		d.noteUnmetered("--max-cost", "cost", d.task.Adapter.Reports("cost_usd"))
	}
	if d.req.MaxTokens > 0 {
		d.noteUnmetered("--max-tokens", "tokens", d.task.Adapter.Reports("input_tokens", "output_tokens", "total_tokens"))
	}
	if len(d.req.Prices) > 0 {
		d.warn("--prices has no effect, since this run has no key broker")
	}
	return nil
}

func (d *draft) noteUnmetered(flag, what string, reported bool) {
	note := fmt.Sprintf("%s cannot be held: this run has no key broker, and the harness reports no %s", flag, what)
	if reported {
		note = fmt.Sprintf("%s rests on the harness's own word, since this run has no key broker", flag)
	}
	d.warn("%s", note)
}
