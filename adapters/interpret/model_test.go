package interpret_test

import (
	"testing"

	"github.com/paddock-run/paddock/adapters/interpret"
	"github.com/paddock-run/paddock/engine/event"
)

func TestAnIncrementNamesItsModel(t *testing.T) {
	var models string
	in := compile(t, `event_map: [{emit: [{event: usage, with: {model: $.model, input_tokens: $.in}}]}]`).New(interpret.Options{
		Emit: func(_ event.Source, body event.Body) { models += body.(*event.Usage).Model },
	})
	_, _ = in.Write([]byte(`{"model":"a","in":1}` + "\n" + `{"model":"b","in":2}` + "\n"))
	same(t, "models", models+in.Usage().Model, "ab")
}
