package reach

import (
	"context"
	"errors"
	"io"
	"syscall"
	"testing"

	"github.com/paddock-run/paddock/container"
)

func TestClassifyTransfer(t *testing.T) {
	hungUp := Classify(io.ErrUnexpectedEOF)
	for name, c := range map[string]struct {
		err, ping  error
		gone, full bool
	}{
		"a bad image":         {errors.New("manifest unknown"), nil, false, false},
		"a full disk":         {errors.New("write /x: No space left on device"), nil, false, true},
		"a dead engine":       {errors.New("rpc error: closing transport"), hungUp, true, false},
		"one request dropped": {hungUp, nil, false, false},
	} {
		err := ClassifyTransfer(t.Context(), c.err, func(context.Context) error { return c.ping })
		if errors.Is(err, container.ErrUnavailable) != c.gone || errors.Is(err, syscall.ENOSPC) != c.full || err.Error() != c.err.Error() {
			t.Errorf("%s: got %#v", name, err)
		}
	}
}
