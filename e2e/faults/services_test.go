//go:build linux

package faults

import (
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

// A container that was never started has no init to end it, so only its note can.
func TestAServiceThatWasCreatedAndNeverStartedIsRemoved(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.relay.hold(`/attach`)
	run := u.Start(u.args("finish never", "--service", "db.image="+u.Image(), "--service", "db.port=8080")...)
	u.awaitPhase(run, u.relay.held.Load)
	service := u.onlyRun() + "-db-service"
	testrig.Eventually(t, "the service has its container", func() bool { return u.HasContainer(service) })
	run.Crash()
	assert.Equal(t, u.HasContainer(service), true, "the crash left it")
	u.check(u.onlyRun(), ending{status: event.Failure, reason: event.ReasonPluginLost})
	assert.Equal(t, u.HasContainer(service), false, "it is left")
}

func TestAServiceGoesAfterItsEngineWasKilled(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	engine := u.useOwnEngine()
	run := u.Start(u.args("say ready; "+pause+"finish never", "--service", "db.image="+u.Image(), "--service", "db.port=8080", "--service", "db.command=httpd -f -p 8080")...)
	run.Await(`"ready"`)
	engine.kill()
	run.Wait()
	engine.start()
	u.check(run.ID, ending{status: event.Failure, reason: event.ReasonEngineLost})
	assert.Equal(t, u.HasContainer(run.ID+"-db-service"), false, "the service is left")
}
