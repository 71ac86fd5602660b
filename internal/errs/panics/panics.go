// Package panics turns a panic into an error. One plugin serves many runs, so
// a bug that one of them meets must not end the process.
//
// Every goroutine that the plugin starts does its work under one of these functions.
// TestEveryGoroutineCatchesPanics fails for one that does not.
package panics

import (
	"errors"
	"fmt"
	"log"
	"path"
	"runtime"
	"runtime/debug"
	"strings"
)

// ErrPanic marks an error that was a panic.
var ErrPanic = errors.New("paddock has a bug")

// Catch runs work, and returns its error or its panic. The stack goes to the standard logger.
func Catch(work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%w: %s in %s", ErrPanic, describe(value), origin())
			log.Printf("%v\n%s", err, debug.Stack())
		}
	}()
	return work()
}

// Guard is [Catch] for later, as errgroup's Go takes it.
func Guard(work func() error) func() error {
	return func() error { return Catch(work) }
}

// Handle is [Guard] for work that returns no error. onPanic ends whatever depends on the work.
// It may be nil if nothing does.
func Handle(work func(), onPanic func(error)) func() {
	return func() {
		err := Catch(func() error { work(); return nil })
		if err != nil && onPanic != nil {
			Handle(func() { onPanic(err) }, nil)()
		}
	}
}

// describe gives only the runtime's own words, since any other value may hold a secret.
func describe(value any) string {
	if err, ok := value.(runtime.Error); ok {
		return err.Error()
	}
	return "a panic"
}

// origin names the function that panicked, for a host that keeps no stderr.
func origin() string {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])]) // past Callers, origin and the deferred function
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return fmt.Sprintf("%s (%s:%d)", path.Base(frame.Function), path.Base(frame.File), frame.Line)
		}
	}
}
