package podman

import (
	"errors"
	"strings"
	"testing"
)

func TestOnlyMissingSubIDsAreTriedAgain(t *testing.T) {
	noIDs := &apiError{Status: 500, Message: "keep-id requires additional UIDs or GIDs defined in /etc/subuid and /etc/subgid to function correctly"}
	for name, c := range map[string]struct {
		refusal         error
		refusals, calls int
		says            string
	}{
		"a race":          {noIDs, 2, 3, ""},
		"no range":        {noIDs, 100, subIDAttempts, "usermod"},
		"another refusal": {&apiError{Status: 500, Message: "name is in use"}, 1, 1, "in use"},
	} {
		t.Run(name, func(t *testing.T) {
			calls := 0
			err := despiteSubIDRace(func() error {
				if calls++; calls <= c.refusals {
					return c.refusal
				}
				return nil
			})
			if calls != c.calls || (err == nil) != (c.says == "") || err != nil && (!errors.Is(err, c.refusal) || !strings.Contains(err.Error(), c.says)) {
				t.Errorf("%d calls gave %v, want %d and %q", calls, err, c.calls, c.says)
			}
		})
	}
}
