package testrig

import (
	"os"
	"runtime"
	"testing"
	"testing/synctest"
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

// Bubble is synctest.Test for a test that uses a link, and that is not parallel. yamux pools its
// timers, and one must not cross a bubble's edge: two collections empty the pool.
func Bubble(t *testing.T, test func(*testing.T)) {
	// The race detector can crash when two threads run a bubble's timers at once (https://go.dev/issue/78156).
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	emptyPools := func() { runtime.GC(); runtime.GC() }
	emptyPools()
	defer emptyPools()
	synctest.Test(t, test)
}

// Slow skips a test that waits for long in real time, or soaks, unless PADDOCK_TEST_SLOW is 1. What such a test asserts
// must also be asserted by a quick one: in fake time, or at a small size.
func Slow(tb testing.TB) {
	tb.Helper()
	if os.Getenv("PADDOCK_TEST_SLOW") != "1" {
		tb.Skip("slow: run make test-all, or set PADDOCK_TEST_SLOW=1")
	}
}
