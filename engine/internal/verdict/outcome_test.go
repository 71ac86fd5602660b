package verdict

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/errs/panics"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func TestAnErrorKeepsItsBetterReason(t *testing.T) {
	unavailable := fmt.Errorf("pulling: %w", container.ErrUnavailable)
	for _, c := range []struct {
		given event.Reason
		err   error
		want  event.Reason
	}{
		{event.ReasonImage, errors.New("no such tag"), event.ReasonImage},
		{event.ReasonImage, unavailable, event.ReasonEngine},
		{event.ReasonEngineLost, unavailable, event.ReasonEngineLost},
		{event.ReasonImage, panics.ErrPanic, event.ReasonPanic},
		{event.ReasonImage, fmt.Errorf("pulling: %w", Cancelled), event.ReasonCancelled},
	} {
		assert.Equal(t, Failed(c.given, c.err).Reason, c.want, c.err.Error())
	}
	assert.NoError(t, Blame(event.ReasonImage, nil))
}

// The reference is generated from the comments of package event, which nothing else holds to the code.
func TestWhatIsRetryableIsWhatTheReferenceSays(t *testing.T) {
	row := regexp.MustCompile("(?m)^\\| `(\\w+)` \\| `\\w+` \\| (yes|no) \\|")
	var listed []event.Reason
	for _, cells := range row.FindAllStringSubmatch(assert.Read(t, "../../../docs/reference/events.md"), -1) {
		reason := event.Reason(cells[1])
		if listed = append(listed, reason); reason == event.ReasonQuota {
			continue // only a harness reports it, and the interpreter makes it retryable
		}
		result, _ := Decide(Facts{Failure: failed(reason)})
		assert.Equal(t, result.Retryable, cells[2] == "yes", cells[1]+" is retryable")
	}
	for _, reason := range retryable {
		assert.Equal(t, slices.Contains(listed, reason), true, string(reason)+" is in the reference")
	}
}
