// Package faults breaks runs from outside, at each phase, and checks what docs/crashes.md promises.
package faults
