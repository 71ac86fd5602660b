package plugin

import (
	"bytes"
	"io"
	"os"

	"github.com/hashicorp/go-hclog"

	"github.com/paddock-run/paddock/internal/errs/errclass"
	"github.com/paddock-run/paddock/internal/text/termtext"
	"github.com/paddock-run/paddock/plugin/internal/wire"
)

// defaultLogger writes to this process's stderr, at the level that PADDOCK_LOG names.
func defaultLogger() (hclog.Logger, error) {
	level, err := wire.LogLevel()
	return hclog.New(&hclog.LoggerOptions{Level: level, Output: terminal{os.Stderr}}), errclass.Mark(ErrInvalid, err)
}

// terminal escapes control characters, since go-plugin makes a message of any line on the plugin's stderr.
type terminal struct{ io.Writer }

func (t terminal) Write(line []byte) (int, error) {
	_, err := io.WriteString(t.Writer, termtext.Block(string(line)))
	return len(line), err
}

// withoutLog drops hclog's JSON lines, which go-plugin copies to Stderr as well as to the logger.
// go-plugin never puts parts of two lines in one write.
type withoutLog struct {
	stderr   io.Writer
	dropping bool
}

func (w *withoutLog) Write(piece []byte) (int, error) {
	if w.dropping || bytes.HasPrefix(piece, []byte(`{"@level":`)) {
		w.dropping = !bytes.HasSuffix(piece, []byte("\n"))
		return len(piece), nil
	}
	return w.stderr.Write(piece)
}
