package apply

import "golang.org/x/sys/unix"

const (
	renameExchange  = unix.RENAME_EXCHANGE
	renameNoReplace = unix.RENAME_NOREPLACE
)

var renameat = unix.Renameat2
