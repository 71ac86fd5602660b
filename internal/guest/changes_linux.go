package guest

import (
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

// The events of F_NOTIFY, from fcntl(2).
const dnModify, dnCreate, dnDelete, dnRename, dnAttrib = 0x2, 0x4, 0x8, 0x10, 0x20

// signalOnChange sends to changed at the next change of an entry of dir, unless dir is closed first. It does not use
// inotify, whose instances are limited for each uid: all sandboxes on a node share one, and harnesses need them too.
func signalOnChange(dir *os.File, changed chan<- os.Signal) error {
	signal.Notify(changed, unix.SIGIO)
	_, err := unix.FcntlInt(dir.Fd(), unix.F_NOTIFY, dnModify|dnCreate|dnDelete|dnRename|dnAttrib)
	return err
}
