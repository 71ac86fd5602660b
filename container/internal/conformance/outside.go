package conformance

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/container/internal/reach"
)

// get asks the engine directly, through the Docker API that both engines serve.
func (s *suite) get(t *testing.T, path string) (status int, body []byte) {
	t.Helper()
	client := http.Client{Timeout: hangTime, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", reach.Socket(s.rig.Host))
		},
	}}
	resp, err := client.Get("http://engine" + path)
	must(t, err)
	defer resp.Body.Close()
	body, err = io.ReadAll(resp.Body)
	must(t, err)
	return resp.StatusCode, body
}

func (s *suite) exists(t *testing.T, spec container.Spec) bool {
	t.Helper()
	status, _ := s.get(t, "/containers/"+url.PathEscape(spec.Name)+"/json")
	return status != http.StatusNotFound
}

func (s *suite) wantNone(t *testing.T, spec container.Spec) {
	t.Helper()
	if s.exists(t, spec) {
		t.Errorf("container %s was left behind", spec.Name)
	}
}

func (s *suite) awaitNone(t *testing.T, spec container.Spec) {
	t.Helper()
	for deadline := time.Now().Add(hangTime); s.exists(t, spec) && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
	}
	s.wantNone(t, spec)
}

// engineView checks what cannot be seen from inside.
func (s *suite) engineView(t *testing.T, spec container.Spec) {
	var view struct {
		Config struct {
			Labels      map[string]string
			StopSignal  string
			Healthcheck struct{ Test []string }
		}
		HostConfig struct{ LogConfig struct{ Type string } }
		Mounts     []struct{ Type, Destination string }
	}
	_, body := s.get(t, "/containers/"+spec.Name+"/json")
	must(t, json.Unmarshal(body, &view))
	equal(t, "label", view.Config.Labels[Label], spec.Name)
	equal(t, "log driver", view.HostConfig.LogConfig.Type, "none")
	equal(t, "health check", fmt.Sprint(view.Config.Healthcheck.Test), "[NONE]")
	if signal := view.Config.StopSignal; signal != "SIGKILL" && signal != "9" {
		t.Errorf("stop signal: got %s", signal)
	}
	for _, m := range view.Mounts {
		if m.Type == "volume" {
			t.Errorf("the engine made a volume for %s", m.Destination)
		}
	}
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:16] }
