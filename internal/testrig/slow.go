package testrig

import (
	"os"
	"testing"
)

// Slow skips a test that waits for long in real time, or soaks, unless PADDOCK_TEST_SLOW is 1. What such a test asserts
// must also be asserted by a quick one: in fake time, or at a small size.
func Slow(tb testing.TB) {
	tb.Helper()
	if os.Getenv("PADDOCK_TEST_SLOW") != "1" {
		tb.Skip("slow: run make test-all, or set PADDOCK_TEST_SLOW=1")
	}
}
