// Package sandbox tests, through the real command line and a real engine, what a
// harness finds inside: its user, files, secrets, network and image.
package sandbox
