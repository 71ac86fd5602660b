package engine

import (
	"errors"
	"net"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/state/runstore"
)

func TestOnlyAnEngineThatFailsAtOnceIsAskedAtEveryStart(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		silence time.Duration
		asked   int32
	}{"quick": {0, 2}, "slow": {5 * time.Second, 1}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			defer listener.Close()
			var asked atomic.Int32
			go func() {
				for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
					asked.Add(1)
					time.Sleep(c.silence)
					_ = conn.Close()
				}
			}()
			e, err := New(Config{StateDir: filepath.Join(t.TempDir(), "state")})
			if err != nil {
				t.Fatal(err)
			}
			defer e.Shutdown()
			journal, err := e.history.Store.Create(runstore.Record{})
			if err != nil {
				t.Fatal(err)
			}
			if err := errors.Join(e.history.Store.NoteContainer(journal.ID, container.Endpoint{Runtime: "docker", Host: "tcp://" + listener.Addr().String()}),
				journal.Append(event.FromPaddock, &event.Result{}), journal.Close()); err != nil {
				t.Fatal(err)
			}
			e.Tidy()
			e.Tidy()
			if note, _ := e.history.Store.Container(journal.ID); asked.Load() != c.asked || note == nil {
				t.Errorf("asked %d times, and the note is %v", asked.Load(), note)
			}
		})
	}
}
