package engine

import (
	"context"
	"slices"

	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/git/worktree"
	"github.com/paddock-run/paddock/netpolicy"
	"github.com/paddock-run/paddock/netpolicy/rule"
)

// Explanation is what a run's rules say of one destination.
type Explanation struct {
	netpolicy.Verdict
	// FromAdapter says that the rule is the adapter's, and not the request's.
	FromAdapter bool
	AuthMode    string
	// Brokered says that a refused host is the model's provider, which a run reaches through the key broker.
	Brokered bool
}

// Explain decides as a run of req would, by name: it looks nothing up. The adapter may be left out.
func (e *Engine) Explain(ctx context.Context, req request.Request, host string, port int) (Explanation, error) {
	p := &plan{Request: req}
	p.noteSecrets()
	var explanation Explanation
	var adapterRules []string
	if p.Adapter != "" {
		if err := p.chooseAdapter(e, worktree.Around(ctx, p.Repo)); err != nil {
			return explanation, p.refuse(err)
		}
		if err := p.planLaunch(); err != nil {
			return explanation, p.refuse(err)
		}
		adapterRules, explanation.AuthMode = p.launch.Allow, p.launch.AuthMode
	}
	if err := p.planPolicy(adapterRules); err != nil {
		return explanation, p.refuse(err)
	}
	explanation.Verdict = p.policy.Decide(host, port)
	explanation.Brokered = p.policy.Brokered(explanation.Verdict)
	explanation.FromAdapter = slices.ContainsFunc(adapterRules, func(text string) bool {
		parsed, _ := rule.Parse(text)
		return parsed.String() == explanation.Rule
	})
	return explanation, nil
}
