package fsutil

import "syscall"

// Ctime returns when a file's inode last changed, in nanoseconds.
func Ctime(stat *syscall.Stat_t) int64 { return stat.Ctim.Nano() }
