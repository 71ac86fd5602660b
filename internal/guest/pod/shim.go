package pod

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// shim swaps the container's stdio, which the node logs, for the relay's, and becomes the command.
func shim(timeout time.Duration, args []string) error {
	split := slices.Index(args, "--")
	if split < 0 || split == len(args)-1 {
		return errors.New("the shim has no command")
	}
	conns, err := accept(shimSocket, connCount, timeout)
	if err != nil {
		return err
	}
	if err = checkMounts(args[:split]); err == nil {
		err = execCommand(args[split+1:], conns)
	}
	fmt.Fprint(conns[connVerdict], err)
	return err
}

// execCommand returns only if it fails.
func execCommand(argv []string, conns []*net.UnixConn) error {
	program, err := exec.LookPath(argv[0])
	if err != nil {
		return err
	}
	for target, conn := range []*net.UnixConn{conns[connStdio], conns[connStdio], conns[connStderr]} {
		raw, _ := conn.SyscallConn() // fails only for a nil connection
		controlErr := raw.Control(func(fd uintptr) {
			err = errors.Join(unix.Dup2(int(fd), target), unix.SetNonblock(target, false))
		})
		if err := errors.Join(controlErr, err); err != nil {
			return err
		}
	}
	// The kubelet names the API server to every container, whatever the pod says.
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "KUBERNETES_SERVICE_") || strings.HasPrefix(entry, "KUBERNETES_PORT")
	})
	return fmt.Errorf("start %s: %w", argv[0], unix.Exec(program, argv, env))
}
