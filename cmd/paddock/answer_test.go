package main

import "testing"

func TestAnAnswerMayFollowAByteOrderMark(t *testing.T) {
	answer, err := parseAnswer("\ufeff" + `{"id": "a", "granted": true}` + "\r")
	if err != nil || answer.ID != "a" || !answer.Granted {
		t.Errorf("got %+v, %v", answer, err)
	}
}
