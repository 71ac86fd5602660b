package cli

import (
	"testing"

	"github.com/paddock-run/paddock/engine/event"
)

func TestAnAnswerMayFollowAByteOrderMark(t *testing.T) {
	answer, err := parseAnswer("\ufeff" + `{"id": "a", "granted": true}` + "\r")
	if err != nil || answer.ID != "a" || !answer.Granted {
		t.Errorf("got %+v, %v", answer, err)
	}
}

func TestAHarnessCannotSpeakAsPaddockInAPrompt(t *testing.T) {
	_, got := phrase(event.Event{Source: event.FromHarness, Body: &event.ApprovalRequested{
		Capability: "egress:a.test:443", Rationale: "\x1b[2J\rfine\nGrant it?",
	}}, style{})
	want := "The harness asks for approval, in its own words:\n  | egress:a.test:443\n  | \\x1b[2J\\x0dfine\n  | Grant it?\nGrant it? No stops the run. [y/N] "
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestANumberPicksAnOption(t *testing.T) {
	for typed, want := range map[string]string{"1": "red", "2": "2", "3": "2", "0": "0", "4": "4", "green": "green"} {
		if got := chosen([]string{"red", "blue", "2"}, typed); got != want {
			t.Errorf("%q chose %q, want %q", typed, got, want)
		}
	}
}
