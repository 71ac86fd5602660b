package history

import (
	"cmp"
	"context"
	"fmt"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/git/worktree"
	"github.com/paddock-run/paddock/internal/state/runstore"
)

// Remove deletes a run that has ended, damaged or not, with its checkout.
func (h *History) Remove(name string) error {
	stored, err := h.Find(name)
	if err == nil {
		err = checkEnded(stored)
	}
	if err != nil {
		return err
	}
	return h.Delete(stored)
}

// checkEvicted keeps a crashed run whose recovery moved a .git out of its workdir. That can be days later, so it may be the user's.
func checkEvicted(stored *runstore.Run) error {
	evicted := worktree.Evicted(stored.WorkspaceDir())
	if len(evicted) == 0 {
		return nil
	}
	if last, err := stored.Result(); err == nil && last != nil {
		if result, ok := last.Body.(*event.Result); ok && result.Reason != event.ReasonPluginLost {
			return nil
		}
	}
	return fmt.Errorf("after run %s crashed, a .git that may be yours was moved out of %s to %s: move it back or delete it first", stored.ID, cmp.Or(stored.Dir, "its workdir"), evicted[0])
}

// Delete takes the workspace and the session with the last run that has them.
func (h *History) Delete(stored *runstore.Run) error {
	if err := checkEvicted(stored); err != nil {
		return err
	}
	_, err := h.Store.Remove(context.Background(), stored)
	return err
}
