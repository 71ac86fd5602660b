package testrig

import "time"

// Await polls until done, and is false if that takes so long that it must be a hang.
func Await(done func() bool) bool {
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		if done() {
			return true
		}
	}
	return false
}
