package guest

import (
	"io"
	"os"
	"slices"
	"syscall"

	"github.com/paddock-run/paddock/internal/link"
)

// maxJoinedBytes is the largest source taken. A system's roots are about 200 KiB.
const maxJoinedBytes = 8 << 20

// join writes the sources one after another. The image chose what is at those
// paths, so all but readable, regular files of a sane size are left out.
func join(order link.Join) error {
	target, err := os.OpenFile(order.Target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return err
	}
	defer target.Close()
	var taken []os.FileInfo
	for _, path := range order.Sources {
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() || info.Size() > maxJoinedBytes ||
			slices.ContainsFunc(taken, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
			continue
		}
		source, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			continue
		}
		taken = append(taken, info)
		_, err = io.Copy(target, io.LimitReader(source, info.Size()))
		_ = source.Close()
		if err == nil {
			_, err = target.WriteString("\n")
		}
		if err != nil {
			return err
		}
	}
	return nil
}
