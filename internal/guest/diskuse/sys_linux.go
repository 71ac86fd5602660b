package diskuse

import (
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// pin holds on to an inode whatever its mode. A link is held itself.
func pin(parent int, name string) (int, error) {
	return unix.Openat(parent, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}

// setMode goes through /proc, since fchmod refuses an O_PATH descriptor.
func setMode(pinned int, mode uint32) error {
	return unix.Chmod("/proc/self/fd/"+strconv.Itoa(pinned), mode)
}

// eachDeletedFile finds the files that have no name and that the sandbox's processes hold open.
func eachDeletedFile(marker, inside string, each func(*unix.Stat_t)) {
	var want, stat unix.Stat_t
	if unix.Stat(marker, &want) != nil {
		return
	}
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		if unix.Lstat(process+"/root"+inside, &stat) != nil || identify(&stat) != identify(&want) {
			continue
		}
		descriptors, _ := filepath.Glob(process + "/fd/*") // none for a process that has ended
		for _, fd := range descriptors {
			if unix.Stat(fd, &stat) == nil && stat.Nlink == 0 {
				each(&stat)
			}
		}
	}
}
