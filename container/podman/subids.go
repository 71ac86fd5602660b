package podman

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	subIDAttempts = 5
	// subIDLockTimeout keeps a suspended paddock from holding up the others for ever.
	subIDLockTimeout = 30 * time.Second
	subIDPoll        = 5 * time.Millisecond
)

// lockSubIDs lets one keep-id container be created at a time, across processes. Podman reads the subordinate
// ids for each, through libsubid and with no lock, and reads that overlap can crash the service.
func (r *Runtime) lockSubIDs(ctx context.Context) (done func()) {
	r.subIDLock.Lock()
	if r.info.Socket == "" {
		return r.subIDLock.Unlock
	}
	ctx, cancel := context.WithTimeout(ctx, subIDLockTimeout)
	defer cancel()
	lock := flock.New(filepath.Dir(r.info.Socket), flock.SetFlag(os.O_RDONLY))
	_, _ = lock.TryLockContext(ctx, subIDPoll) // an overlap is seldom fatal, so go on without it
	return func() {
		_ = lock.Close()
		r.subIDLock.Unlock()
	}
}

// retrySubIDRace repeats a create that found no subordinate ids, as one can that overlaps another client's.
func retrySubIDRace(create func() error) error {
	for attempt := 1; ; attempt++ {
		err := create()
		refused, _ := errors.AsType[*apiError](err)
		if refused == nil || !strings.Contains(refused.Message, "/etc/subuid") && !strings.Contains(refused.Message, "cannot read subids") {
			return err
		}
		if attempt == subIDAttempts {
			return fmt.Errorf("%w. If you have no range in /etc/subuid and /etc/subgid, add one with "+
				"`sudo usermod --add-subuids 100000-165535 --add-subgids 100000-165535 $USER`, then run `podman system migrate`", err)
		}
		time.Sleep(rand.N(20 * time.Millisecond))
	}
}
