package panics

import (
	"errors"
	"io"
	"log"
	"os"
	"strings"
	"testing"
)

func captureLog(t *testing.T) *strings.Builder {
	var logged strings.Builder
	log.SetOutput(&logged)
	t.Cleanup(func() { log.SetOutput(os.Stderr) })
	return &logged
}

func third(list []error) error { return list[2] }

func TestCatchSaysWhatAndWhere(t *testing.T) {
	logged := captureLog(t)
	err := Guard(func() error { return third(nil) })()
	if !errors.Is(err, ErrPanic) || !strings.Contains(err.Error(), "index out of range [2] with length 0 in panics.third (panics_test.go:") {
		t.Errorf("got %v", err)
	}
	if !strings.Contains(logged.String(), "TestCatchSaysWhatAndWhere") {
		t.Errorf("no stack in %q", logged)
	}
	if err := Catch(func() error { return io.EOF }); !errors.Is(err, io.EOF) || errors.Is(err, ErrPanic) {
		t.Errorf("an ordinary error became %v", err)
	}
}

func TestAPanicsValueIsNotShown(t *testing.T) {
	logged := captureLog(t)
	err := Catch(func() error { panic("the key is sk-secret") })
	if err == nil || strings.Contains(err.Error()+logged.String(), "sk-secret") {
		t.Errorf("got %v\n%s", err, logged)
	}
}

func TestHandleOutlivesAHandlerThatPanics(t *testing.T) {
	captureLog(t)
	var got error
	Handle(func() { panic("first") }, func(err error) { got = err; panic("second") })()
	if !errors.Is(got, ErrPanic) {
		t.Errorf("got %v", got)
	}
	Handle(func() {}, func(err error) { t.Errorf("called with %v", err) })()
}
