// Package faults breaks runs from outside, at each phase, and checks what docs/reference/state.md promises.
package faults
