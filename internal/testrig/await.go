package testrig

import (
	"testing"
	"time"
)

// HangTime is far above what any step takes. It only turns a hang into a failure.
const HangTime = 2 * time.Minute

// Await polls until done, and is false if that takes so long that it must be a hang.
func Await(done func() bool) bool {
	for deadline := time.Now().Add(HangTime); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if done() {
			return true
		}
	}
	return false
}

// Eventually is [Await] for something that has to happen, and that what describes.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	if !Await(done) {
		t.Fatalf("still waiting until %s", what)
	}
}
