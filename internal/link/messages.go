package link

// Version changes with any message here. Both ends come from one release.
const Version = 1

// Kind says what a stream is for.
type Kind string

// The streams that the host opens.
const (
	KindPrepare Kind = "prepare" // a Prepare, answered by a Ready
	KindExec    Kind = "exec"    // an Exec, answered by a Launched; then stdin one way and Output the other
	KindSignal  Kind = "signal"  // Header.Signal, for the running process
)

// KindConnection is the stream that init opens: a TCP connection made to Header.Address.
const KindConnection Kind = "connection"

// The streams that either end opens, and that never reach a handler.
const (
	kindBeat   Kind = "beat"
	kindHangUp Kind = "hang_up"
)

// Header opens a stream.
type Header struct {
	Kind    Kind   `json:"kind"`
	Stream  uint32 `json:"stream,omitempty"`
	Signal  int    `json:"signal,omitempty"`
	Address string `json:"address,omitempty"`
}

// Prepare asks init to check the sandbox and to listen.
type Prepare struct {
	Writable []string `json:"writable"`
	Listen   []string `json:"listen"`
}

// Ready is what init found.
type Ready struct {
	Version    int      `json:"version"`
	UID        int      `json:"uid"`
	Limits     Limits   `json:"limits"`
	Interfaces []string `json:"interfaces"` // those that are up, loopback aside
	Problem    string   `json:"problem,omitempty"`
}

// Limits are the values in init's own cgroup, with zero for none.
type Limits struct {
	CPUs        float64 `json:"cpus"`
	MemoryBytes int64   `json:"memory_bytes"`
	CanSwap     bool    `json:"can_swap"` // beyond MemoryBytes
	Pids        int64   `json:"pids"`
}

// Exec starts a process. One runs at a time.
type Exec struct {
	Argv []string `json:"argv"`
	Env  []string `json:"env"` // all of it
	Dir  string   `json:"dir"`
	// Stdin is waiting in the pipe when the process starts. The stream's bytes follow it.
	Stdin []byte `json:"stdin"`
	// KeepChildren leaves what the process started running after it exits.
	KeepChildren bool `json:"keep_children"`
	// FindOnly answers whether the program is there, and starts nothing.
	FindOnly bool `json:"find_only"`
}

// Launched answers an [Exec].
type Launched struct {
	Error string `json:"error,omitempty"`
}

// Exit is how a process ended.
type Exit struct {
	Code int `json:"code"` // 128 plus the signal, if one ended it
	// The cgroup's counters, since the process started.
	OOMKills     int64 `json:"oom_kills"`
	RefusedForks int64 `json:"refused_forks"`
}
