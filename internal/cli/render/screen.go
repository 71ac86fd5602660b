package render

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/term"

	"github.com/paddock-run/paddock/internal/text/termtext"
	"github.com/paddock-run/paddock/plugin"
)

// resetModes undoes what a program that was killed may have left on: the alternate screen, colours,
// a hidden cursor, mouse and focus reports, bracketed paste, and application keys.
const resetModes = "\x1b[?1047l\x1b[0m\x1b[?25h\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l\x1b[?2004l\x1b[?1l\x1b>"

// A Screen is the user's terminal while a shell has it, if there is one.
type Screen struct {
	interactive bool

	mu    sync.Mutex
	saved *term.State // while it is raw
	over  bool        // it has been restored, and must not be made raw again
}

// NewScreen looks at stdin and stdout.
func NewScreen() *Screen {
	return &Screen{interactive: term.IsTerminal(syscall.Stdin) && term.IsTerminal(syscall.Stdout)}
}

// Describe returns nil if the shell is to have pipes.
func (s *Screen) Describe() *plugin.Terminal {
	if !s.interactive {
		return nil
	}
	return &plugin.Terminal{Name: os.Getenv("TERM"), Size: s.size()}
}

func (*Screen) size() plugin.WindowSize {
	columns, rows, _ := term.GetSize(syscall.Stdout) // zero means not known, inside too
	return plugin.WindowSize{Rows: uint16(max(0, rows)), Columns: uint16(max(0, columns))}
}

// TakeOver passes every key on, Ctrl-C too, and reports the window's size until ctx ends.
func (s *Screen) TakeOver(ctx context.Context, resize func(plugin.WindowSize)) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.interactive || s.over {
		return nil
	}
	if s.saved, err = term.MakeRaw(syscall.Stdin); err != nil {
		return fmt.Errorf("taking the terminal: %w", err)
	}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	go func() {
		defer signal.Stop(resized)
		for ctx.Err() == nil {
			resize(s.size()) // at once too, for a change during the build
			select {
			case <-resized:
			case <-ctx.Done():
			}
		}
	}()
	return nil
}

// Restore gives the terminal back as it was. It may be called any number of times, from any goroutine.
func (s *Screen) Restore() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.over = true; s.saved == nil {
		return
	}
	_ = term.Restore(syscall.Stdin, s.saved)
	s.saved = nil
	if os.Getenv("TERM") != "dumb" {
		_, _ = os.Stdout.WriteString(resetModes)
	}
}

// say writes paddock's own message to stderr.
func (s *Screen) say(text string) {
	line := "paddock: " + termtext.Block(text) + "\n"
	s.mu.Lock()
	raw := s.saved != nil
	s.mu.Unlock()
	if raw && term.IsTerminal(syscall.Stderr) { // where the cursor may be anywhere in a line
		line = strings.ReplaceAll("\n"+line, "\n", "\r\n")
	}
	_, _ = os.Stderr.WriteString(line)
}
