package podman

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	oci "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/paddock-run/paddock/internal/errs/panics"
)

// rlimits keeps a rootful service within this machine's hard limits. Its defaults are
// higher, and where root may not raise them no container starts. A rootless one keeps within its own.
func (r *Runtime) rlimits() []oci.POSIXRlimit {
	if r.info.Rootless || r.info.Remote {
		return nil
	}
	const podmanDefault = 1 << 20
	limit := func(name string, resource int, ceiling uint64) oci.POSIXRlimit {
		own := unix.Rlimit{Max: ceiling}
		_ = unix.Getrlimit(resource, &own) // fails only for an unknown resource
		return oci.POSIXRlimit{Type: name, Soft: min(own.Max, ceiling), Hard: min(own.Max, ceiling)}
	}
	// The service sets its own process limit to pid_max, which may be below ours.
	processes := uint64(podmanDefault)
	text, _ := os.ReadFile("/proc/sys/kernel/pid_max")
	if pidMax, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil {
		processes = min(processes, pidMax)
	}
	return []oci.POSIXRlimit{limit("nofile", unix.RLIMIT_NOFILE, podmanDefault), limit("nproc", unix.RLIMIT_NPROC, processes)}
}

var oomKills = regexp.MustCompile(`(?m)^oom_kill [1-9]`)

// watchOOM listens to the container's memory cgroup, because Podman has no OOM event and
// auto-remove takes its record away. The function returned ends the watch and gives the answer,
// which is false for a container that has no such cgroup on this machine.
func watchOOM(pid int, id string) func() bool {
	counters, v1 := oomCounters(pid, id)
	subscribe := subscribeV2
	if v1 {
		subscribe = subscribeV1
	}
	events, err := subscribe(counters)
	if err != nil {
		return func() bool { return false }
	}
	answer := make(chan bool, 1)
	go panics.Handle(func() {
		defer close(answer)
		event := make([]byte, 4096)
		for {
			_, ended := events.Read(event)
			text, gone := os.ReadFile(counters)
			// Version 1 signals before it counts the kill, and once more when the cgroup is removed.
			signalled := v1 && ended == nil && (gone == nil || binary.NativeEndian.Uint64(event) > 1)
			if oom := signalled || oomKills.Match(text); oom || ended != nil || gone != nil {
				answer <- oom
				return
			}
		}
	}, nil)()
	return func() bool {
		defer events.Close()
		_ = events.SetReadDeadline(time.Now().Add(time.Millisecond)) // pollable, so it cannot fail
		return <-answer
	}
}

// oomCounters finds the file that counts a container's OOM kills, or returns "".
func oomCounters(pid int, id string) (path string, v1 bool) {
	cgroups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	for line := range strings.Lines(string(cgroups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		switch {
		case len(fields) < 3 || !strings.Contains(fields[2], id):
		case slices.Contains(strings.Split(fields[1], ","), "memory"):
			return filepath.Join("/sys/fs/cgroup/memory", fields[2], "memory.oom_control"), true
		case fields[1] == "":
			path = filepath.Join("/sys/fs/cgroup", fields[2], "memory.events")
		}
	}
	return path, false
}

func subscribeV1(counters string) (*os.File, error) {
	control, err := os.Open(counters)
	if err != nil {
		return nil, err
	}
	defer control.Close()
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return nil, err
	}
	request := fmt.Appendf(nil, "%d %d", fd, control.Fd())
	if err := os.WriteFile(filepath.Join(filepath.Dir(counters), "cgroup.event_control"), request, 0o600); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), "eventfd"), nil
}

func subscribeV2(counters string) (*os.File, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, err
	}
	if _, err := unix.InotifyAddWatch(fd, counters, unix.IN_MODIFY); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), "inotify"), nil
}
