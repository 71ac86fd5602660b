//go:build !linux

package stage

func isMountPoint(dir string) bool { return onOtherDevice(dir) }
