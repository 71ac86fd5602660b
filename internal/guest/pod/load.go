package pod

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"time"

	"github.com/paddock-run/paddock/internal/fsutil/safefs"
)

// load fills the stage from stdin, and adds what the sandbox needs to start.
func load(timeout time.Duration) error {
	root, err := os.OpenRoot(StageDir)
	if err != nil {
		return err
	}
	in := &timedReader{os.Stdin, time.NewTimer(timeout), timeout}
	unpacked := make(chan error, 1)
	go func() { unpacked <- unpack(root, bufio.NewReaderSize(in, 64<<10)) }()
	select {
	case err = <-unpacked:
	case <-in.silence.C:
		err = fmt.Errorf("paddock sent nothing for %v", timeout)
	}
	if err == nil {
		err = addOwnPart(root)
	}
	if err != nil {
		return fmt.Errorf("copy the run's files: %w", err)
	}
	return writeVerdict(Done)
}

// timedReader restarts a timer at every read.
type timedReader struct {
	io.Reader
	silence *time.Timer
	timeout time.Duration
}

func (r *timedReader) Read(p []byte) (int, error) {
	defer r.silence.Reset(r.timeout)
	return r.Reader.Read(p)
}

// unpack leaves everything to this user, who is the sandbox's too. Mounts, not owners, make a part read-only.
func unpack(root *os.Root, r io.Reader) error {
	counted := &io.LimitedReader{R: r, N: math.MaxInt64}
	archive := tar.NewReader(counted)
	for {
		before := counted.N
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// Go's reader takes an archive cut between two files for a whole one, which ends in two empty blocks.
			if before-counted.N < 2*512 {
				return io.ErrUnexpectedEOF
			}
			return nil
		} else if err != nil {
			return err
		}
		switch header.Typeflag {
		case tar.TypeDir:
			if err = root.Mkdir(header.Name, 0o700); err == nil {
				err = root.Chmod(header.Name, mode(header))
			}
		case tar.TypeReg:
			if err = safefs.Create(root, header.Name, mode(header), archive); err == nil {
				err = root.Chtimes(header.Name, header.ModTime, header.ModTime)
			}
		case tar.TypeSymlink:
			err = root.Symlink(header.Linkname, header.Name)
		default:
			err = fmt.Errorf("%s is not a file, a directory or a link", header.Name)
		}
		if err != nil {
			return err
		}
	}
}

func mode(header *tar.Header) fs.FileMode {
	return header.FileInfo().Mode() & (fs.ModePerm | fs.ModeSticky)
}

func addOwnPart(root *os.Root) error {
	self, err := os.Open(Program)
	if err != nil {
		return err
	}
	defer self.Close()
	sealed := path.Join(OwnPart, sealedFile)
	return errors.Join(
		root.MkdirAll(path.Dir(sealed), 0o755),
		safefs.Create(root, path.Join(OwnPart, shimFile), 0o555, self),
		root.WriteFile(sealed, nil, 0),
		root.Chmod(path.Dir(sealed), 0),
	)
}
