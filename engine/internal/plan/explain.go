package plan

import (
	"context"
	"slices"

	"github.com/paddock-run/paddock/engine/internal/catalog"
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
func Explain(ctx context.Context, req request.Request, adapters catalog.Catalog, host string, port int) (e Explanation, err error) {
	d := newDraft(req)
	var adapterRules []string
	if req.Adapter != "" {
		if err := d.check(func() error { return d.chooseAdapter(adapters, worktree.Around(ctx, req.Repo)) }, d.planLaunch); err != nil {
			return e, err
		}
		adapterRules, e.AuthMode = d.task.Launch.Allow, d.task.Launch.AuthMode
	}
	if err := d.check(func() error { return d.planPolicy(adapterRules) }); err != nil {
		return e, err
	}
	e.Verdict = d.network.Policy.Decide(host, port)
	e.Brokered = d.network.Policy.Brokered(e.Verdict)
	e.FromAdapter = slices.ContainsFunc(adapterRules, func(text string) bool {
		parsed, _ := rule.Parse(text)
		return parsed.String() == e.Rule
	})
	return e, nil
}
