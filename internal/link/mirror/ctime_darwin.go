package mirror

import "syscall"

func ctime(stat *syscall.Stat_t) int64 { return stat.Ctimespec.Nano() }
