package worktree

import (
	"io/fs"
	"syscall"
)

func stampOf(info fs.FileInfo) stamp {
	st := info.Sys().(*syscall.Stat_t)
	return stamp{Inode: st.Ino, Ctime: st.Ctimespec.Nano(), Mtime: info.ModTime().UnixNano(), Size: st.Size}
}
