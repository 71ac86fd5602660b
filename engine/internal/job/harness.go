package job

import (
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/internal/collect"
	"github.com/paddock-run/paddock/engine/internal/sandbox"
	"github.com/paddock-run/paddock/engine/internal/task"
	"github.com/paddock-run/paddock/engine/internal/verdict"
)

// Harness runs the plan's task.
func Harness(j Job) *event.Result {
	j.warn(j.Plan.Warnings)
	if _, err := j.Plan.Task.FindCredential(); err != nil {
		return j.Refuse(verdict.Failed(event.ReasonAuth, err))
	}
	var end *task.End
	return j.inSandbox(func(sb *sandbox.Sandbox, t *task.Task) error {
		if err := t.SetUp(sb); err != nil {
			return err
		}
		return j.Events.SandboxPhase("harness", func() (err error) {
			end, err = t.Run(sb)
			return err
		})
	}, func(left closed) *event.Result {
		if end == nil {
			return j.abandon(left)
		}
		checkout := collect.Home(left.remains, j.Events, true)
		end.ReadReport(checkout)
		work := checkout.Save()
		facts := end.Facts(work)
		facts.Blocked = work.Blocked(j.origin(left).Cleaner(j.Events.Secrets))
		if left.spend != nil {
			facts.Claim.Usage = left.spend.Usage
		}
		return j.decide(facts, left, work)
	})
}
