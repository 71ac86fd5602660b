package launch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paddock-run/paddock/container"
)

// RemoveVolume repeats remove, which returns nil for a volume that is gone. Auto-remove
// lets go of a volume only after its container has vanished, and until then it is in use.
func RemoveVolume(ctx context.Context, name string, remove func() error) error {
	const attempts = 50
	for attempt := 1; name != ""; attempt++ {
		err := remove()
		if err == nil {
			break
		}
		if attempt == attempts || errors.Is(err, container.ErrUnavailable) {
			return fmt.Errorf("remove the volume %s, which has the run's files: %w", name, err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Duration(attempt) * 4 * time.Millisecond):
		}
	}
	return nil
}
