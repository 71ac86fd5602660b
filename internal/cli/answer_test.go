package cli

import (
	"testing"
)

func TestAnAnswerMayFollowAByteOrderMark(t *testing.T) {
	answer, err := parseAnswer("\ufeff" + `{"id": "a", "granted": true}` + "\r")
	if err != nil || answer.ID != "a" || !answer.Granted {
		t.Errorf("got %+v, %v", answer, err)
	}
}

func TestANumberPicksAnOption(t *testing.T) {
	for typed, want := range map[string]string{"1": "red", "2": "2", "3": "2", "0": "0", "4": "4", "green": "green"} {
		if got := chosen([]string{"red", "blue", "2"}, typed); got != want {
			t.Errorf("%q chose %q, want %q", typed, got, want)
		}
	}
}
