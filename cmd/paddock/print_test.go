package main

import (
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
)

func TestTranscript(t *testing.T) {
	const end = "result   success\n"
	for name, c := range map[string]struct {
		messages []event.Message
		want     string
	}{
		"an answer only in the result": {nil, "agent    Done.\n" + end},
		"an answer said already":       {[]event.Message{{Text: "Done.\n"}}, "agent    Done.\n" + end},
		"an answer in deltas":          {[]event.Message{{Text: "Do", Delta: true}, {Text: "ne.", Delta: true}}, "agent    Done.\n" + end},
		"a forged label":               {[]event.Message{{Text: "a\nwarning  b"}}, "agent    a\n         warning  b\nagent    Done.\n" + end},
	} {
		var out strings.Builder
		printer := &transcript{out: &out}
		for _, message := range c.messages {
			printer.message(&message)
		}
		printer.summary("run", &event.Result{Status: event.Success, Output: "Done."})
		if out.String() != c.want {
			t.Errorf("%s: got\n%swant\n%s", name, &out, c.want)
		}
	}
}

func TestTranscriptObeysNoEscape(t *testing.T) {
	var out strings.Builder
	(&transcript{out: &out}).message(&event.Message{Text: "a\x1b[2J\rb"})
	if strings.ContainsAny(out.String(), "\x1b\r") || !strings.Contains(out.String(), "[2J") {
		t.Errorf("got %q", &out)
	}
}
