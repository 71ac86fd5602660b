// Package hostile runs a misbehaving harness against paddock's guards. Every target is a
// file or listener that the test made. Each test shows that the attempt was made, and
// that it gained nothing. docs/security.md is the index.
package hostile
