//go:build !linux

package guest

import (
	"errors"
	"os"
)

func signalOnChange(*os.File, chan<- os.Signal) error { return errors.ErrUnsupported }
