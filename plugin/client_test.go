package plugin

import (
	"errors"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/plugin/internal/wire"
	paddockpb "github.com/paddock-run/paddock/plugin/proto"
)

// gRPC calls a closed connection "cancelled", which would end a reader with no result.
func TestCallOnAPluginThatWasGivenUpIsLost(t *testing.T) {
	c, err := Start(Options{Path: testrig.Binary(t, "paddock"), StateDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	p := c.process
	_ = c.explain(p, wire.ErrLost)
	_, err = p.api.CancelRun(t.Context(), &paddockpb.Cancellation{Run: "last"})
	if err = c.explain(p, err); !errors.Is(err, wire.ErrLost) {
		t.Errorf("got %v", err)
	}
	if _, err := c.List(t.Context(), nil); err != nil {
		t.Errorf("no new plugin took over: %v", err)
	}
}
