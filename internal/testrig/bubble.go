package testrig

import (
	"runtime"
	"testing"
	"testing/synctest"
)

// Bubble is synctest.Test for a test that uses a link, and that is not parallel. yamux pools its
// timers, and one must not cross a bubble's edge: two collections empty the pool.
func Bubble(t *testing.T, test func(*testing.T)) {
	emptyPools := func() { runtime.GC(); runtime.GC() }
	emptyPools()
	defer emptyPools()
	synctest.Test(t, test)
}
