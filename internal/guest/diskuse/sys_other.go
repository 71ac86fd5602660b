//go:build !linux

package diskuse

import "golang.org/x/sys/unix"

func pin(parent int, name string) (int, error) {
	return unix.Openat(parent, name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}

func setMode(pinned int, mode uint32) error { return unix.Fchmod(pinned, mode) }

// eachDeletedFile finds none: the sandbox's processes are in a virtual machine.
func eachDeletedFile(_, _ string, _ func(*unix.Stat_t)) {}
