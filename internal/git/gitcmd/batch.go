package gitcmd

import (
	"bufio"
	"context"
	"errors"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-run/paddock/internal/errs/panics"
)

// A Batch is a git that answers questions on its standard input as they come.
type Batch struct {
	in  io.Writer
	out *bufio.Reader
	// Stop ends git and waits for it. A second call is harmless.
	Stop func() error
}

// Start starts a command such as cat-file --batch, which the caller must stop.
func (g Git) Start(ctx context.Context, args ...string) (*Batch, error) {
	cmd, explain := g.command(ctx, args)
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, explain(err)
	}
	return &Batch{in, bufio.NewReader(out), func() error {
		in.Close()
		out.Close()
		return explain(cmd.Wait())
	}}, nil
}

// Ask writes while read reads, since either side may fill its pipe.
func (b *Batch) Ask(questions string, read func(*bufio.Reader) error) error {
	var writer errgroup.Group
	writer.Go(panics.Guard(func() error {
		_, err := io.WriteString(b.in, questions)
		return err
	}))
	if err := read(b.out); err != nil {
		err = errors.Join(err, b.Stop())
		_ = writer.Wait() // it fails because git was stopped
		return err
	}
	return writer.Wait()
}
