package engine

import (
	"fmt"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/netpolicy/broker"
)

func (p *plan) caps() broker.Caps {
	return broker.Caps{Turns: p.MaxTurns, CostUSD: p.MaxCostUSD, Tokens: p.MaxTokens}
}

func (p *plan) prices() broker.Prices {
	prices := broker.Prices{}
	for model, price := range p.Prices {
		prices[model] = broker.Price(price)
	}
	return prices
}

// planBudget says before the launch which caps cannot be metered.
func (p *plan) planBudget() error {
	if err := p.prices().Check(); err != nil {
		return fmt.Errorf("--prices: %w", err)
	}
	if p.brokered != nil {
		model := p.launch.Config["model"]
		if _, priced := p.prices().Find(model); p.MaxCostUSD > 0 && model != "" && !priced {
			p.notes = append(p.notes, broker.UnpricedWarning(model))
		}
		return nil
	}
	if _, missing := p.findCredential(); missing != nil {
		return nil //nolint:nilerr // the run ends on that, and a key would bring the broker
	}
	if p.MaxCostUSD > 0 {
		p.noteUnmetered("--max-cost", "cost", p.adapter.Reports("cost_usd"))
	}
	if p.MaxTokens > 0 {
		p.noteUnmetered("--max-tokens", "tokens", p.adapter.Reports("input_tokens", "output_tokens", "total_tokens"))
	}
	if len(p.Prices) > 0 {
		p.notes = append(p.notes, "--prices has no effect, since this run has no key broker")
	}
	return nil
}

func (p *plan) noteUnmetered(flag, what string, reported bool) {
	note := fmt.Sprintf("%s cannot be held: this run has no key broker, and the harness reports no %s", flag, what)
	if reported {
		note = fmt.Sprintf("%s rests on the harness's own word, since this run has no key broker", flag)
	}
	p.notes = append(p.notes, note)
}

// overBudget is nil while the harness has taken no more than the request allows. The wire overrules its word.
func (p *plan) overBudget(h *harness) *outcome {
	if p.brokered != nil {
		return exceeded(p.brokered.meter.Excess())
	}
	return exceeded(p.caps().Exceeded(h.Turns(), h.Usage()))
}

func exceeded(excess *broker.Excess) *outcome {
	if excess == nil {
		return nil
	}
	return &outcome{event.BudgetExceeded, excess.Reason, excess.Detail}
}
