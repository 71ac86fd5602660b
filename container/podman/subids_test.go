package podman

import (
	"crypto/rand"
	"errors"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/container/internal/launch"
	"github.com/paddock-run/paddock/internal/testrig"
)

type createCounter struct {
	http.RoundTripper
	inFlight, overlaps *atomic.Int32
}

func (c createCounter) RoundTrip(req *http.Request) (*http.Response, error) {
	if strings.HasSuffix(req.URL.Path, "/containers/create") {
		defer c.inFlight.Add(-1)
		if c.inFlight.Add(1) > 1 {
			c.overlaps.Add(1)
		}
	}
	return c.RoundTripper.RoundTrip(req)
}

// Each connection stands for a process.
func TestKeepIDContainersAreCreatedInTurn(t *testing.T) {
	rig := testrig.Engine(t)
	if rig.Runtime != "podman" || !rig.Rootless {
		t.Skip("only rootless Podman has keep-id")
	}
	image := testrig.BusyboxImage(t)
	var inFlight, overlaps atomic.Int32
	var connections []*Runtime
	for range 3 {
		r, err := Connect(t.Context(), container.Endpoint{Runtime: "podman", Host: rig.Host})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = r.Close() })
		r.conn.Client.Transport = createCounter{r.conn.Client.Transport, &inFlight, &overlaps}
		connections = append(connections, r)
	}
	var creates sync.WaitGroup
	for _, r := range connections {
		for range 3 {
			creates.Go(func() {
				spec := container.Spec{Name: "turn-" + rand.Text(), Image: image, Command: []string{"true"}, UID: os.Getuid(), GID: os.Getgid()}
				created, err := engine{Runtime: r}.Create(t.Context(), spec, launch.Volume{})
				if err == nil {
					err = created.Remove(t.Context())
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
	}
	creates.Wait()
	if overlaps.Load() > 0 {
		t.Errorf("%d creates overlapped another", overlaps.Load())
	}
}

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
			err := retrySubIDRace(func() error {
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
