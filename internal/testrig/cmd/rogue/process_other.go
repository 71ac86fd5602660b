//go:build !linux

package main

var onProcess map[string]func(pid int) error
