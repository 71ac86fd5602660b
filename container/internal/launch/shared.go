package launch

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-run/paddock/container"
)

// Elsewhere says that an engine is on another machine, or in a virtual one. socket is empty for
// tcp:// and ssh://, and kernel is the release that the engine reports.
func Elsewhere(socket, kernel string) bool {
	return socket == "" || runtime.GOOS != "linux" || OtherKernel(kernel)
}

// OtherKernel says that a release is known, and is not this machine's.
func OtherKernel(release string) bool {
	var own unix.Utsname
	return release != "" && unix.Uname(&own) == nil && release != unix.ByteSliceToString(own.Release[:])
}

// MarkNotShared wraps [container.ErrNotShared] around an engine's complaint about a source that is here.
func MarkNotShared(err error, mounts []container.Mount) error {
	if err == nil {
		return nil
	}
	complains := func(m container.Mount) bool {
		return slices.ContainsFunc([]string{
			"bind source path does not exist: " + m.Source, // Docker
			"stat " + m.Source + ": permission denied",     // Docker, as another user
			"is not shared from",                           // Docker Desktop
			"statfs " + m.Source + ": ",                    // Podman
		}, func(words string) bool { return strings.Contains(err.Error(), words) })
	}
	absent := func(m container.Mount) bool {
		_, err := os.Stat(m.Source)
		return err != nil
	}
	if !slices.ContainsFunc(mounts, complains) || slices.ContainsFunc(mounts, absent) {
		return err
	}
	return fmt.Errorf("%w: %w", container.ErrNotShared, err)
}
