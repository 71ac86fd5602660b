package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/internal/backend"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/link"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

// withService adds the service db, which runs script. The fake's loopback is this machine's, so the test holds its port for it.
func (u *rig) withService(script string, env map[string]string) edit {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	assert.NoError(u.t, err)
	u.t.Cleanup(func() { _ = listener.Close() })
	return func(req *request.Request) {
		req.Services = map[string]request.Service{
			"db": {Image: "db.invalid/db", Port: listener.Addr().(*net.TCPAddr).Port, Command: []string{"sh", "-c", script}, Env: env, Ready: req.Services["db"].Ready},
		}
	}
}

var neverReady = with(`"services": {"db": {"ready": "false"}}`)

func (u *rig) serviceOf(run string) *fakeContainer {
	return u.runtime.Container(backend.ContainerName(run + "-db-service"))
}

func TestServicesThatCannotWorkAreRefused(t *testing.T) {
	u := newRig(t, "")
	var many []string
	for i := range 9 {
		many = append(many, fmt.Sprintf(`"s%d": {"image": "a", "port": %d}`, i, 1000+i))
	}
	for services, want := range map[string]string{
		strings.Join(many, ","):                                          "more than 8 services",
		`"../db": {"image": "a", "port": 1}`:                             "cannot be a service's name",
		`"db": {"port": 1}`:                                              "the service db: it has no image",
		`"db": {"image": "A", "port": 1}`:                                "is not an image name",
		`"db": {"image": "a"}`:                                           "it needs the port",
		`"db": {"image": "a", "port": 65536}`:                            "it needs the port",
		`"db": {"image": "a", "port": 18642}`:                            "paddock has port 18642",
		`"db": {"image": "a", "port": 53}`:                               "paddock has port 53",
		`"db": {"image": "a", "port": 7}`:                                "a --forward has port 7",
		`"a": {"image": "a", "port": 1}, "b": {"image": "a", "port": 1}`: "the service b: the service a has port 1",
		`"db": {"image": "a", "port": 1, "env": {"A=B": "c"}}`:           "cannot be set",
		`"db": {"image": "a", "port": 1, "command": ["a\u0000"]}`:        "hold a NUL",
		`"db": {"image": "a", "port": 1, "ready_timeout": "-1s"}`:        "cannot be negative",
	} {
		u.wantRefusal(request.ErrInvalid, want, with(`"services": {%s}, "forwards": [{"port": 7, "host": "db.test", "host_port": 7}]`, services))
	}
	u.wantRefusal(request.ErrInvalid, "--service needs a container", onHost, with(`"services": {"db": {"image": "a", "port": 1}}`))
}

func TestAServicesSecretIsScrubbedAndAPlaceholderIsNot(t *testing.T) {
	u := newRig(t, "")
	service := u.withService(`echo $POSTGRES_PASSWORD $API_TOKEN $URL; exit 1`, map[string]string{
		"POSTGRES_PASSWORD": "postgres", "API_TOKEN": key, "URL": "db://me:url-password@localhost",
	})
	usual := with(`"env": {"DATABASE_URL": "postgresql://postgres:postgres@localhost"}`)
	run := u.run("finish never", neverReady, service, usual).wantUnlaunched(event.ReasonService)
	assert.Equal(t, run.result.StderrTail, "postgres [redacted] db://me:[redacted]@localhost\n")
	assert.Lacks(t, assert.Read(t, u.State, "runs", run.id, "request.json"), key, "url-password")

	req := u.request("finish never", service)
	dry, err := u.engine.DryRun(t.Context(), req)
	assert.NoError(t, err)
	shown, _ := json.Marshal(dry.Services)
	assert.Contains(t, string(shown), `"image":"db.invalid/db:latest"`, `"API_TOKEN":"[redacted]"`, `"ready_timeout":"2m0s"`)
	assert.Lacks(t, string(shown), key, "url-password")
	assert.Equal(t, req.Services["db"].Env["API_TOKEN"], key, "the caller's own request")
}

func TestAServiceIsRefusedAsAnySandboxIs(t *testing.T) {
	for name, c := range map[string]struct {
		spoil  func(*link.Ready)
		err    error
		reason event.Reason
		detail string
	}{
		"a network": {spoil: func(ready *link.Ready) { ready.Interfaces = []string{"eth0"} }, reason: event.ReasonService, detail: "only loopback"},
		"no limit":  {spoil: func(ready *link.Ready) { ready.Limits.Pids = 0 }, reason: event.ReasonLimits, detail: "no pids limit"},
		"a quota":   {err: container.ErrQuota, reason: event.ReasonClusterQuota, detail: "quota"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newRig(t, "")
			u.runtime.OnStart = func(spec container.Spec) error {
				if !spec.Copy { // only the service gets copies, and so no lane
					return nil
				}
				return c.err
			}
			u.runtime.OnReady = func(ready *link.Ready) {
				if !ready.Lane {
					c.spoil(ready)
				}
			}
			run := u.run("finish never", u.withService("exec sleep 600", nil), with(`"pids": 99`)).wantUnlaunched(c.reason)
			assert.Contains(t, run.result.Detail, "the service db did not start", c.detail)
			assert.Equal(t, u.serviceOf(run.id), nil)
		})
	}
}

func TestAPreflightStartsTheServices(t *testing.T) {
	u := newRig(t, "")
	assert.Contains(t, u.preflight(u.withService("exec sleep 600", nil)), "ok service: db is ready")
	assert.Contains(t, u.preflight(neverReady, u.withService("exit 1", nil)), "failed service: the service db did not start")
}

func TestARunIsCancelledWhileItWaitsForAService(t *testing.T) {
	u := newRig(t, "")
	run := u.start("finish never", neverReady, u.withService("echo up >"+u.Home+"/up; exec sleep 600", nil))
	u.AwaitFile(u.Home, "up", "up")
	run.cancel()
	assert.Equal(t, u.serviceOf(run.id), nil)
	assert.Equal(t, len(bodies[*event.Warning](run)), 0, "warnings")
}

func TestAServiceLastsThroughTheGracePeriod(t *testing.T) {
	u := newRig(t, "")
	run := u.start(`trap 'sleep 0.3; kill -0 $(cat `+u.Home+`/pid) && say alive; exit' TERM INT; say ready; sleep 600 & wait`,
		u.withService("echo $$ >"+u.Home+"/pid; exec sleep 600", nil))
	u.AwaitFile(u.Home, "pid", "\n")
	run.await(ready)
	assert.Contains(t, run.cancel().String(), `"text":"alive"`)
}

func TestAServiceWhoseContainerIsLostIsReported(t *testing.T) {
	u := newRig(t, "")
	wait, open := u.gate()
	run := u.start("say ready; "+wait+"finish ok", u.withService("exec sleep 600", nil))
	run.await(ready)
	u.serviceOf(run.id).Kill(container.Exit{Code: 137, OOM: true}, nil)
	assert.Contains(t, run.await("the service db has ended").Body.(*event.Warning).Text, "memory limit")
	open()
	run.wantOutput("ok")
}

func TestAServiceThatTheEngineDidNotRemoveGoesAtALaterStart(t *testing.T) {
	u := newRig(t, "")
	u.runtime.OnRemove = func() error { return errors.New("busy") }
	run := u.run("finish ok", u.withService("exec sleep 600", nil)).wantOutput("ok").wantWarning("did not remove")
	assert.Equal(t, u.serviceOf(run.id) != nil, true, "the container is there")
	u.runtime.OnRemove = nil
	u.newEngine(Config{}).history.Tidy()
	assert.Equal(t, u.serviceOf(run.id), nil)
	u.wantEmpty("containers")
}
