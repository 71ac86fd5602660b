package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/apply"
	"github.com/paddock-run/paddock/internal/errclass"
	"github.com/paddock-run/paddock/internal/termtext"
	"github.com/paddock-run/paddock/internal/worktree"
	"github.com/paddock-run/paddock/plugin"
)

// An application is one `paddock apply`.
type application struct {
	repo, branch string
	markers      bool

	transcript
	work apply.Work
	into worktree.Source
}

func applyCommand() *cobra.Command {
	a := &application{transcript: transcript{out: os.Stdout}}
	cmd := &cobra.Command{
		Use: "apply RUN", Short: "Merge a run's work into your files, or make a branch of it", Args: argumentsOfUse,
		Long: `Merge a run's diff into the files of its repository, three-way. Your commits since and your
uncommitted edits are kept, and nothing is staged. If any file conflicts, none is changed.

--branch makes a new branch at the run's base instead, with the harness's commits and one more
for what it left uncommitted. Your files and HEAD stay as they are.

` + aboutRun + `

Exit status: 0 applied or there already, 1 a conflict, 2 bad usage.`,
		Example: `  paddock apply last
  paddock apply last --branch fix-login
  paddock apply 3f9a --markers --repo ../other-clone`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("branch") && a.branch == "" {
				return errclass.Mark(plugin.ErrInvalid, errors.New("--branch is empty: give it a name"))
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			err := a.run(ctx, args[0])
			if errors.Is(err, apply.ErrRefused) {
				return errclass.Mark(plugin.ErrInvalid, err)
			}
			return cmp.Or(err, a.err)
		},
	}
	cmd.Flags().StringVar(&a.repo, "repo", "", "apply to the repository around `DIR` (default: the run's own)")
	cmd.Flags().StringVar(&a.branch, "branch", "", "make the new branch `NAME`, and change no file")
	cmd.Flags().BoolVar(&a.markers, "markers", false, "apply what merges, and write conflict markers into text that does not")
	cmd.MarkFlagsMutuallyExclusive("branch", "markers")
	return cmd
}

// run does not go through the plugin, which never writes a repository.
func (a *application) run(ctx context.Context, name string) error {
	e, err := openEngine()
	if err != nil {
		return err
	}
	if a.work, err = e.Work(name); err != nil {
		return err
	}
	runs, err := e.Runs(a.work.RunID, nil)
	if err != nil {
		return err
	}
	result := runs[0].Result
	if workdir := a.work.Workspace.Source.Workdir; workdir == "" {
		err = a.apply(ctx, runs[0].Title)
	} else if a.branch+a.repo == "" {
		a.entry("applied", "already: the run edited "+workdir+" in place")
	} else {
		err = errclass.Mark(apply.ErrRefused, fmt.Errorf("run %s edited %s in place: commit there, or pipe `paddock diff %[1]s` to `git apply`", a.work.RunID, workdir))
	}
	if _, conflicted := errors.AsType[exitStatus](err); err == nil || conflicted {
		a.caution(result)
	}
	return err
}

func (a *application) apply(ctx context.Context, title string) error {
	source := a.work.Workspace.Source
	dir, err := filepath.Abs(cmp.Or(a.repo, source.Repo))
	if err != nil {
		return err
	}
	if a.into, err = worktree.Resolve(ctx, dir, "", ""); err != nil {
		return errclass.Mark(apply.ErrRefused, fmt.Errorf("git finds no commit checked out in %q: `git log` there says why, and --repo names another repository", dir))
	}
	if a.into.SHA256 != source.SHA256 {
		return errclass.Mark(apply.ErrRefused, fmt.Errorf("%q and the run's repository differ in their object format: pipe `paddock diff %s` to `git apply`", dir, a.work.RunID))
	}
	if a.branch != "" {
		return a.toBranch(ctx, title)
	}
	return a.toFiles(ctx)
}

func (a *application) toBranch(ctx context.Context, title string) error {
	branch, err := apply.ToBranch(ctx, a.work, a.into, a.branch, cmp.Or(termtext.Line(title, 72), "Apply a run"))
	if err != nil {
		return err
	}
	for _, note := range branch.Notes {
		a.entry("warning", note)
	}
	if branch.Commits == 0 {
		a.entry("branch", "none was made: it would hold no change")
		return nil
	}
	a.entry("branch", fmt.Sprintf("%s in %s, %s after %.12s", a.branch, a.into.Repo, count(branch.Commits, "commit"), a.work.Workspace.Source.Commit))
	a.rows("next", []string{"git merge " + termtext.Block(adapters.ShellQuote(a.branch))})
	return nil
}

func (a *application) toFiles(ctx context.Context) error {
	outcome, err := apply.ToFiles(ctx, a.work, a.into, a.markers)
	for _, change := range outcome.Changed {
		a.entry(change.Kind, termtext.Line(change.Path, summaryWidth))
	}
	if err != nil {
		return err
	}
	for _, conflict := range outcome.Conflicts {
		state := ""
		if a.markers {
			state = map[bool]string{true: "; it has markers", false: "; yours was kept"}[conflict.Marked]
		}
		a.entry("conflict", termtext.Line(conflict.Path, summaryWidth)+aside(conflict.Reason+state))
	}
	command := "paddock apply " + a.work.RunID
	if a.repo != "" {
		command += " --repo " + termtext.Block(adapters.ShellQuote(a.repo))
	}
	onBranch := command + " --branch paddock-" + a.work.RunID + "   # the run's version, for git merge"
	switch {
	case len(outcome.Conflicts) > 0 && !a.markers:
		a.entry("applied", "nothing: your files in "+a.into.Repo+" are as they were")
		a.rows("next", []string{command + " --markers   # apply the rest, and mark conflicts in the files", onBranch})
	case len(outcome.Changed)+len(outcome.Conflicts) == 0:
		a.entry("applied", "nothing: the run has no change that "+a.into.Repo+" lacks")
	default:
		a.entry("applied", fmt.Sprintf("%s in %s, not staged", count(len(outcome.Changed), "file"), a.into.Repo))
		if len(outcome.Conflicts) > 0 {
			a.rows("next", []string{"git diff   # then edit what is between <<<<<<< and >>>>>>>", onBranch})
		}
	}
	if len(outcome.Conflicts) > 0 {
		return exitStatus(exitFailed)
	}
	return nil
}

// caution comes last, where it is seen.
func (a *application) caution(result *event.Result) {
	if result == nil {
		return
	}
	if result.Status != event.Success {
		a.entry("warning", "the work may be unfinished: the run ended as "+string(result.Status)+aside(termtext.Line(string(result.Reason), summaryWidth)))
	}
	if result.Changes == nil {
		a.entry("warning", "the diff was made after the run, and not searched for secrets or for files that your tools run unasked: read paddock diff "+a.work.RunID)
		return
	}
	a.entry("as of", describeAsOf(result.Changes))
	if left := len(result.Changes.LeftOut); left > 0 {
		a.entry("left out", fmt.Sprintf("%s that the diff lacks: paddock show %s", count(left, "path"), a.work.RunID))
	}
	for _, flagged := range result.Changes.Flagged {
		a.entry("review", termtext.Line(flagged.Path, summaryWidth)+aside(flagged.Reason))
	}
}
