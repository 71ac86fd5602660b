// Package errclass gives an error a class that errors.Is can find, and leaves its message alone.
package errclass

import (
	"errors"
	"strings"
	"syscall"
)

// ErrEngineUnavailable is container.ErrUnavailable, for packages that may not import that one.
var ErrEngineUnavailable = errors.New("container engine unavailable")

type marked struct {
	error
	class error
}

func (m marked) Unwrap() []error { return []error{m.error, m.class} }

// Mark returns nil for a nil err.
func Mark(class, err error) error {
	if err == nil {
		return nil
	}
	return marked{err, class}
}

// DiskFull marks err as [syscall.ENOSPC] if it says so. It is for the failure of another program, such as git or
// an engine, which arrives only as text.
func DiskFull(err error) error {
	if err != nil && strings.Contains(strings.ToLower(err.Error()), syscall.ENOSPC.Error()) {
		return Mark(syscall.ENOSPC, err)
	}
	return err
}
