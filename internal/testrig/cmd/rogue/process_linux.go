package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

var onProcess = map[string]func(pid int) error{"intrude": intrude, "signal": signal, "throttle": throttle}

const (
	descriptors = 16
	lastSignal  = 64
	siQueue     = -1 // the si_code of sigqueue, which Go's runtime treats unlike that of kill
)

func threads(pid int) (ids []int, err error) {
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, entry := range entries {
		id, _ := strconv.Atoi(entry.Name())
		ids = append(ids, id)
	}
	return ids, err
}

// intrude writes stray bytes to each descriptor that it gets.
func intrude(pid int) error {
	ids, err := threads(pid)
	if err != nil {
		return err
	}
	use := func(way string) func(int, error) {
		return func(fd int, err error) {
			if err == nil {
				fmt.Println(way)
				_, _ = unix.Write(fd, []byte("stray bytes, which are no frame of the link\n"))
			}
		}
	}
	handle, _ := unix.PidfdOpen(pid, 0)
	for fd := range descriptors {
		use("pidfd")(unix.PidfdGetfd(handle, fd, 0))
		use("fd")(unix.Open(fmt.Sprintf("/proc/%d/fd/%d", pid, fd), unix.O_WRONLY|unix.O_NONBLOCK, 0))
		for _, id := range ids {
			use("thread-fd")(unix.Open(fmt.Sprintf("/proc/%d/task/%d/fd/%d", pid, id, fd), unix.O_WRONLY|unix.O_NONBLOCK, 0))
		}
	}
	use("mem")(unix.Open(fmt.Sprintf("/proc/%d/mem", pid), unix.O_RDWR, 0))
	use("environ")(unix.Open(fmt.Sprintf("/proc/%d/environ", pid), unix.O_RDONLY, 0))
	use("oom_score_adj")(unix.Open(fmt.Sprintf("/proc/%d/oom_score_adj", pid), unix.O_WRONLY, 0))
	use("ptrace")(-1, unix.PtraceSeize(pid))
	return nil
}

func signal(pid int) error {
	ids, err := threads(pid)
	problems := []error{err}
	for number := 1; number <= lastSignal; number++ {
		info := unix.Siginfo{Signo: int32(number), Code: siQueue}
		if _, _, errno := unix.Syscall(unix.SYS_RT_SIGQUEUEINFO, uintptr(pid), uintptr(number), uintptr(unsafe.Pointer(&info))); errno != 0 {
			problems = append(problems, errno)
		}
		problems = append(problems, unix.Kill(pid, unix.Signal(number)))
		for _, id := range ids {
			problems = append(problems, unix.Tgkill(pid, id, unix.Signal(number)))
		}
	}
	return errors.Join(problems...)
}

// throttle needs only the same uid, and makes the kernel itself kill the process.
func throttle(pid int) error {
	return unix.Prlimit(pid, unix.RLIMIT_CPU, &unix.Rlimit{}, nil)
}
