// Package assert holds the checks that end-to-end tests share.
package assert

import (
	"errors"
	"strings"
	"testing"
)

// NoError ends the test if any of errs is not nil. The other checks let it go on.
func NoError(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test unless got is want. The message begins with what, if that is given.
func Equal[T comparable](t testing.TB, got, want T, what ...string) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n%v\nwant:\n%v", strings.Join(append(what, "got"), ", "), got, want)
	}
}

// Contains fails the test for each of parts that is not in text.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in %.8000q", part, text)
		}
	}
}

// Lacks fails the test for each of parts that is in text.
func Lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in %.8000q", part, text)
		}
	}
}
