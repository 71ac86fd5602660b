// Package pkgname checks the names of a distribution's packages, for the command line and for package images.
//
// Deprecated: This package is not part of paddock's API. Use package plugin.
package pkgname

import (
	"errors"
	"regexp"
)

// A name cannot start as an option does, or end in the dash with which apt removes a package. It has no slash, so it
// is no path or URL, and no character that a shell or a Dockerfile gives meaning to inside a word.
var form = regexp.MustCompile(`^[A-Za-z0-9]([\w.+:=~-]{0,198}[\w+])?$`)

// Check accepts a name such as jq, g++, libc6:i386 or jq=1.6-2.1. Its error does not repeat the name.
func Check(name string) error {
	if !form.MatchString(name) {
		return errors.New("give one package's name, such as jq or libpq-dev, with no space, path or option")
	}
	return nil
}
