package podman

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

const subIDAttempts = 5

// despiteSubIDRace repeats a create that found no subordinate ids. Podman reads them for each keep-id
// container, through libsubid and with no lock, and a read that overlaps another can come back empty.
func despiteSubIDRace(create func() error) error {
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
