package task

import "github.com/paddock-run/paddock/internal/state/home"

// copyUserFiles comes before all else in the home, so that it replaces nothing that the adapter needs.
func (t *Task) copyUserFiles(private *home.Home) error {
	if !t.plan.Options.UserFiles {
		return nil
	}
	skipped, err := private.CopyUserFiles(t.plan.Options.Caller.Home, t.plan.Adapter.Spec.UserFiles)
	if len(skipped) > 0 {
		t.events.Warn("--user-files passes over %q: a link there leads nowhere, in a circle, to your whole home, or to what only you may read (chmod g+r lets that in)", skipped[:min(len(skipped), 5)])
	}
	if err != nil || t.plan.Identity.Name+t.plan.Identity.Email == "" {
		return err
	}
	return private.WriteIdentity(t.plan.Identity.Name, t.plan.Identity.Email)
}
