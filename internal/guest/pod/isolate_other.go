//go:build !linux

package pod

import "errors"

func isolate() error { return errors.New("only a Linux pod named " + hostname + " can be isolated") }
