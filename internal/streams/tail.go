package streams

import "sync"

// TailBytes is how much a [Tail] keeps.
const TailBytes = 8 << 10

// Tail keeps the end of what is written to it. The zero value is ready, and safe for concurrent use.
type Tail struct {
	mu   sync.Mutex
	data []byte
}

// Write never fails.
func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p[max(0, len(p)-TailBytes):]...)
	t.data = t.data[max(0, len(t.data)-TailBytes):]
	return len(p), nil
}

// String may begin in the middle of a character.
func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.data)
}
