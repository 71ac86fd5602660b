package apply

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"

	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

// Stat writes a patch's diffstat and its renames, in which git quotes every byte of a name that is not printable ASCII.
func Stat(ctx context.Context, patch io.Reader, w io.Writer) error {
	buffered := bufio.NewReader(patch)
	if _, err := buffered.Peek(1); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	var renames renameList // git's own --summary does not quote names
	if err := gitcmd.Isolated(os.DevNull, "/").Stream(ctx, io.TeeReader(buffered, &renames), w, "apply", "--stat", "--whitespace=nowarn"); err != nil {
		return err
	}
	_, err := w.Write(renames.text)
	return err
}

// A renameList gathers the rename headers of a patch. No line of a file's content can start as they do.
type renameList struct{ line, text []byte }

func (r *renameList) Write(p []byte) (int, error) {
	const maxHeader = 16 << 10 // the longest path, quoted
	for part := range bytes.Lines(p) {
		r.line = append(r.line, part[:min(len(part), maxHeader-len(r.line))]...)
		if part[len(part)-1] != '\n' {
			break
		}
		if from, ok := bytes.CutPrefix(r.line, []byte("rename from ")); ok {
			r.text = append(append(r.text, " rename "...), bytes.TrimSuffix(from, []byte("\n"))...)
		} else if to, ok := bytes.CutPrefix(r.line, []byte("rename to ")); ok {
			r.text = append(append(r.text, " => "...), to...)
		}
		r.line = r.line[:0]
	}
	return len(p), nil
}
