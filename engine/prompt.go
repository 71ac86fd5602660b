package engine

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/paddock-run/paddock/internal/report/transcript"
	"github.com/paddock-run/paddock/internal/text/prompt"
)

const (
	maxConventionsBytes = 64 << 10
	// maxBackgroundBytes bounds the project, the context and the inputs' descriptions together.
	maxBackgroundBytes = 8 << 20
)

// prompting is what a run hands the harness beside the task, and what it gets back beside the stream.
type prompting struct {
	blockedNote *string // nil unless the harness said that it is blocked
}

func (p *plan) isBareStatement() bool {
	return p.Project == "" && p.Conventions == "" && len(p.Inputs)+len(p.Context) == 0
}

// planPrompt sets a statement with all that needs no file, so that the adapter can refuse it before there is a run.
func (p *plan) planPrompt() error {
	size := len(p.Project)
	for _, item := range p.Context {
		size += len(item.Section) + len(item.Text) + len(item.Source)
	}
	for _, input := range p.Inputs {
		size += len(input.Key) + len(input.Name) + len(input.Description)
	}
	switch {
	case p.ContextItemChars < 0 || p.ContextChars < 0:
		return errors.New("--context-chars and --context-item-chars cannot be negative: leave them out for the defaults")
	case size > maxBackgroundBytes:
		return fmt.Errorf("the project, the context and the inputs' descriptions are over %d MiB: put the bulk in a file and give it with --input", maxBackgroundBytes>>20)
	case p.Conventions != "" && !filepath.IsAbs(p.Conventions):
		return fmt.Errorf("the conventions file %q is relative: the plugin takes absolute paths", p.Conventions)
	}
	if err := p.checkInputs(); err != nil || p.isBareStatement() {
		return err
	}
	p.inputs.Statement = prompt.Build(p.promptParts(transcript.NewCleaner(&p.secrets, nil)))
	return nil
}

func (p *plan) promptParts(cleaner *transcript.Cleaner) prompt.Parts {
	parts := prompt.Parts{Task: p.Task, Project: p.Project, ItemChars: p.ContextItemChars, ContextChars: p.ContextChars, Clean: cleaner.Text}
	for _, item := range p.Context {
		parts.Context = append(parts.Context, prompt.Item{Section: item.Section, Text: item.Text, Source: item.Source})
	}
	return parts
}

// preparePrompt copies the inputs, reads the conventions and sets the final statement.
func (r *run) preparePrompt() error {
	r.onTeardown(r.readBlocked) // before the container's removal is added, so it runs after that
	origin := r.origin()
	if err := origin.save(r.journal.Run); err != nil || r.isBareStatement() {
		return err
	}
	return r.composePrompt(origin, r.warn)
}

func (r *run) composePrompt(origin origin, warn func(string, ...any)) (err error) {
	parts := r.promptParts(transcript.NewCleaner(&r.secrets, origin.Paths))
	parts.BlockedFile = r.blockedFile()
	if parts.Inputs, err = r.copyInputs(warn); err != nil {
		return err
	}
	if r.Conventions != "" {
		if parts.Conventions, err = r.readConventions(); err != nil {
			warn("the conventions file %s is left out of the prompt: %v", r.Conventions, err)
		}
	}
	r.inputs.Statement = prompt.Build(parts)
	return nil
}

func (r *run) readConventions() (string, error) {
	root, name, err := locate(r.Conventions, r.untrustedDirs())
	if err != nil {
		return "", err
	}
	defer root.Close()
	file, _, err := openRegular(root, name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxConventionsBytes+1))
	switch text := string(data); {
	case err != nil:
		return "", err
	case len(text) > maxConventionsBytes:
		return "", fmt.Errorf("it is over %d KiB: shorten it, or give it with --input", maxConventionsBytes>>10)
	case !utf8.ValidString(text) || strings.Contains(text, "\x00"):
		return "", errors.New("it is not text in UTF-8: convert it")
	default:
		return strings.ReplaceAll(strings.TrimPrefix(text, "\uFEFF"), "\r\n", "\n"), nil
	}
}
