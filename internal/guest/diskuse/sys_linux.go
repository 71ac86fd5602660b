package diskuse

import (
	"os"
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
	for _, pid := range list("/proc") {
		process := "/proc/" + pid
		if pid[0] > '9' || unix.Lstat(process+"/root"+inside, &stat) != nil || identify(&stat) != identify(&want) {
			continue
		}
		for _, fd := range list(process + "/fd") {
			if unix.Stat(process+"/fd/"+fd, &stat) == nil && stat.Nlink == 0 {
				each(&stat)
			}
		}
	}
}

// list is empty for a process that has ended.
func list(name string) []string {
	dir, err := os.Open(name)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	return names
}
