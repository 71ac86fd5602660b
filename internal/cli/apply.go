package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/engine"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/apply"
	"github.com/paddock-run/paddock/internal/cli/render"
	"github.com/paddock-run/paddock/internal/errs/errclass"
	"github.com/paddock-run/paddock/internal/fsutil/hostpath"
	"github.com/paddock-run/paddock/internal/git/worktree"
	"github.com/paddock-run/paddock/internal/text/termtext"
)

// An application is one `paddock apply`.
type application struct {
	repo, branch string
	options      apply.Options

	render.Transcript
	work apply.Work
	into worktree.Source
}

func applyCommand() *cobra.Command {
	a := &application{Transcript: render.Transcript{Out: os.Stdout}}
	cmd := &cobra.Command{
		Use: "apply [RUN] [-- PATH...]", Short: "Merge a run's work into your files, or make a branch of it",
		Long: `Merge a run's diff into the files of its repository, three-way. Your commits since and your
uncommitted edits are kept, and nothing is staged. If any file conflicts, none is changed.
After a resume only what is new is merged, so what you took back stays out.

--branch makes a new branch at the run's base instead, with the harness's commits and one more
for what it left uncommitted. Your files and HEAD stay as they are.

` + aboutOptionalRun + `
Each PATH is a file or a directory, and limits the apply to what the run changed there.

Exit status: 0 applied or there already, 1 a conflict or a failure, 2 bad usage.`,
		Example: `  paddock apply
  paddock apply last --branch fix-login
  paddock apply 3f9a -- src/login.go docs
  paddock apply 3f9a --markers --repo ../other-clone`,
		Args: func(cmd *cobra.Command, args []string) error {
			if run, _ := splitAtDash(cmd, args); len(run) > 1 {
				return fmt.Errorf("%q is one argument too many: paths follow two dashes, as in %s %s -- PATH", run[1], cmd.CommandPath(), run[0])
			}
			return nil
		},
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveDefault
			}
			return completeRun(cmd, args, typed)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("branch") && a.branch == "" {
				return invalidf("--branch is empty: give it a name")
			}
			run, paths := splitAtDash(cmd, args)
			name, err := runName(run)
			if err != nil {
				return err
			}
			if err = a.run(cmd.Context(), name, paths); errors.Is(err, apply.ErrRefused) {
				return invalid(err)
			}
			return cmp.Or(err, a.Err)
		},
	}
	cmd.Flags().StringVar(&a.repo, "repo", "", "apply to the repository around `DIR` (default: the run's own)")
	cmd.Flags().StringVar(&a.branch, "branch", "", "make the new branch `NAME`, and change no file")
	cmd.Flags().BoolVar(&a.options.Markers, "markers", false, "apply what merges, and write conflict markers into text that does not")
	cmd.Flags().BoolVar(&a.options.Again, "again", false, "also merge what was applied before and has been taken back")
	cmd.MarkFlagsMutuallyExclusive("branch", "markers")
	cmd.MarkFlagsMutuallyExclusive("branch", "again")
	return cmd
}

// splitAtDash returns the arguments before and after "--".
func splitAtDash(cmd *cobra.Command, args []string) (before, after []string) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		return args[:dash], args[dash:]
	}
	return args, nil
}

// run does not go through the plugin, which never writes a repository.
func (a *application) run(ctx context.Context, name string, paths []string) error {
	e, err := openEngine()
	if err != nil {
		return err
	}
	if a.work, err = e.Work(name); err != nil {
		return err
	}
	runs, err := e.Runs(a.work.ID, nil)
	if err != nil {
		return err
	}
	run := runs[0]
	if run.Result != nil {
		a.work.Changes = run.Result.Changes
	}
	switch workdir := a.work.Workspace.Source.Workdir; {
	case workdir != "" && a.branch+a.repo != "":
		return errclass.Mark(apply.ErrRefused, fmt.Errorf("run %s edited %s in place: commit there, or pipe `paddock diff %[1]s` to `git apply`", a.work.ID, workdir))
	case workdir != "":
		a.Entry("applied", "already: the run edited "+workdir+" in place")
	default:
		if err := a.findTarget(ctx, paths); err != nil {
			return err
		}
		if name == "last" && !a.confirm(run.Title) {
			a.Entry("applied", "nothing: with no RUN, paddock apply takes the newest run of the repository that you are in")
			return exitStatus(exitFailed)
		}
		err = a.apply(ctx, run.Title)
	}
	if !errors.Is(err, apply.ErrRefused) { // after a failure, too, some files may have been written
		a.caution(run.Result)
		a.repeatSecretWarnings(e)
	}
	return err
}

// findTarget settles the repository to write, and the paths in it.
func (a *application) findTarget(ctx context.Context, paths []string) error {
	source := a.work.Workspace.Source
	dir, err := filepath.Abs(cmp.Or(a.repo, source.Repo))
	if err != nil {
		return err
	}
	if a.into, err = worktree.Resolve(ctx, dir, "", ""); err != nil {
		return errclass.Mark(apply.ErrRefused, fmt.Errorf("git finds no commit checked out in %q: `git log` there says why, and --repo names another repository", dir))
	}
	if a.into.SHA256 != source.SHA256 {
		return errclass.Mark(apply.ErrRefused, fmt.Errorf("%q and the run's repository differ in their object format: pipe `paddock diff %s` to `git apply`", dir, a.work.ID))
	}
	for _, name := range paths {
		inside, ok := a.fromTop(name)
		if !ok {
			return errclass.Mark(apply.ErrRefused, fmt.Errorf("%q is no path in %s", name, a.into.Repo))
		}
		a.options.Paths = append(a.options.Paths, inside)
	}
	return nil
}

// fromTop takes a path from the current directory if that is in the repository, and otherwise from the repository's top.
func (a *application) fromTop(name string) (inside string, ok bool) {
	full, isTop := filepath.Clean(name), func(dir string) bool { return hostpath.Same(dir, a.into.Repo) }
	if !filepath.IsAbs(name) {
		full = filepath.Join(a.workingDir(), name)
	}
	inside, err := filepath.Rel(nearest(full, isTop), full)
	return inside, err == nil && name != ""
}

func (a *application) workingDir() string {
	if here, inside := a.isInside(); inside {
		return here
	}
	return a.into.Repo
}

// isInside reports whether the current directory, which it returns, is in the repository to write.
func (a *application) isInside() (here string, inside bool) {
	here, err := realWorkingDir()
	return here, err == nil && hostpath.Holds(a.into.Repo, here)
}

// confirm asks before "last" is applied to a repository that the user is not in: it may be a run from another window.
func (a *application) confirm(title string) bool {
	if here, inside := a.isInside(); a.repo != "" || inside && sameProject(here, a.into.Repo) || !term.IsTerminal(int(os.Stdin.Fd())) {
		return true
	}
	fmt.Fprintf(os.Stderr, "The last run, %s, was made in another repository:\n%sApply it to %s? [y/N] ",
		a.work.ID, render.Quote(os.Stderr, render.Line(title)), termtext.Block(a.into.Repo))
	return confirmed()
}

// apply is the only part that catches Ctrl-C, so that the writing is not cut short. All before it is safe to kill.
func (a *application) apply(ctx context.Context, title string) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	if a.branch != "" {
		return a.toBranch(ctx, title)
	}
	return a.toFiles(ctx)
}

func (a *application) toBranch(ctx context.Context, title string) error {
	branch, err := apply.ToBranch(ctx, a.work, a.into, a.branch, cmp.Or(termtext.Line(title, 72), "Apply a run"), a.options.Paths)
	if err != nil {
		return err
	}
	for _, note := range branch.Notes {
		a.Entry("warning", note)
	}
	if branch.Commits == 0 {
		a.Entry("branch", "none was made: it would hold no change")
		return nil
	}
	a.Entry("branch", fmt.Sprintf("%s in %s, %s after %.12s", a.branch, a.into.Repo, render.Count(branch.Commits, "commit"), branch.Base))
	a.Rows("next", []string{"git merge " + shellWord(a.branch)})
	return nil
}

func shellWord(word string) string { return termtext.Block(adapters.ShellQuote(word)) }

func (a *application) toFiles(ctx context.Context) error {
	a.options.Waiting = func() { render.Complain("waiting for another apply to " + a.into.Repo) }
	outcome, err := apply.ToFiles(ctx, a.work, a.into, a.options)
	for _, change := range outcome.Changed {
		a.Entry(change.Kind, render.Path(change.From, change.Path))
	}
	if err != nil {
		return err
	}
	for _, skipped := range outcome.Skipped {
		a.Entry("skipped", render.Line(skipped.Path)+render.Aside(skipped.Reason))
	}
	for _, conflict := range outcome.Conflicts {
		state := ""
		if a.options.Markers && conflict.Marked {
			state = "; it has markers"
		} else if a.options.Markers {
			state = "; yours was kept"
		}
		a.Entry("conflict", render.Line(conflict.Path)+render.Aside(conflict.Reason+state))
	}
	a.conclude(outcome)
	if len(outcome.Conflicts) > 0 {
		return exitStatus(exitFailed)
	}
	return nil
}

// conclude says what came of an apply, and how to go on.
func (a *application) conclude(outcome apply.Outcome) {
	var next []string
	onBranch := a.command("--branch paddock-"+a.work.ID) + "   # the run's version, for git merge"
	switch {
	case len(outcome.Conflicts) > 0 && !a.options.Markers:
		a.Entry("applied", "nothing: your files in "+a.into.Repo+" are as they were")
		flags := "--markers"
		if a.options.Again {
			flags += " --again"
		}
		next = []string{a.command(flags) + "   # apply the rest, and mark conflicts in the files", onBranch}
	case len(outcome.Changed)+len(outcome.Conflicts) == 0 && len(outcome.Skipped) > 0:
		a.Entry("applied", "nothing: the run has no change that is new to "+a.into.Repo)
	case len(outcome.Changed)+len(outcome.Conflicts) == 0 && outcome.Differs:
		a.Entry("applied", "nothing: the run was applied to "+a.into.Repo+" before, and its files have changed since")
		next = []string{a.command("--again") + "   # merge it as if for the first time"}
	case len(outcome.Changed)+len(outcome.Conflicts) == 0:
		a.Entry("applied", "nothing: the run has no change that "+a.into.Repo+" lacks")
	default:
		a.Entry("applied", fmt.Sprintf("%s in %s, not staged", render.Count(len(outcome.Changed), "file"), a.into.Repo))
		if len(outcome.Conflicts) > 0 {
			next = []string{"git diff   # then edit what is between <<<<<<< and >>>>>>>", onBranch}
		}
	}
	if len(outcome.Skipped) > 0 {
		next = append(next, a.command("--again")+"   # merge what was skipped too")
	}
	a.Rows("next", next)
}

// command is this apply with other flags.
func (a *application) command(flags string) string {
	words := []string{"paddock apply", a.work.ID}
	if a.repo != "" {
		words = append(words, "--repo", shellWord(a.repo))
	}
	if words = append(words, flags); len(a.options.Paths) > 0 {
		words = append(words, "--")
	}
	for _, name := range a.options.Paths {
		fromHere, _ := filepath.Rel(a.workingDir(), filepath.Join(a.into.Repo, name)) // both are absolute
		words = append(words, shellWord(fromHere))
	}
	return strings.Join(words, " ")
}

// caution prints what the user should check before trusting the work. It comes last, where it is seen.
func (a *application) caution(result *event.Result) {
	if result == nil {
		return
	}
	if result.Status != event.Success {
		a.Entry("warning", "the work may be unfinished: the run ended as "+string(result.Status)+render.Aside(render.Line(string(result.Reason))))
	}
	if result.Changes == nil {
		a.Entry("warning", "the diff was made after the run, and not searched for secrets or for files that your tools run unasked: read paddock diff "+a.work.ID)
		return
	}
	a.Entry("as of", render.AsOf(result.Changes))
	if left := len(result.Changes.LeftOut); left > 0 {
		a.Entry("left out", fmt.Sprintf("%s that the diff lacks: paddock show %s", render.Count(left, "path"), a.work.ID))
	}
	for _, flagged := range result.Changes.Flagged {
		a.Entry("review", render.Line(flagged.Path)+render.Aside(flagged.Reason))
	}
}

// repeatSecretWarnings prints the run's warnings about secrets in its diff. If it has none, it checks the runs that
// this one resumed: their work is in the diff too, and they may have had other secrets.
func (a *application) repeatSecretWarnings(e *engine.Engine) {
	warnings, err := secretWarnings(e, a.work.ID)
	if err != nil {
		warnings = append(warnings, fmt.Sprintf("what the run found of secrets is not known (%v): read paddock diff %s", err, a.work.ID))
	}
	for _, earlier := range a.work.Earlier {
		if len(warnings) > 0 {
			break
		}
		if found, _ := secretWarnings(e, earlier.ID); len(found) > 0 { // a damaged earlier run is no reason to warn
			warnings = []string{fmt.Sprintf("the work of run %s, which this one resumed, held a secret. This run was searched only for its own: check that it is gone", earlier.ID)}
		}
	}
	for _, warning := range warnings {
		a.Entry("warning", warning)
	}
}

// secretWarnings recognises a warning by its text, because stored runs have no other mark for it.
func secretWarnings(e *engine.Engine, run string) (warnings []string, _ error) {
	for next, err := range e.EventsSoFar(run, 0) {
		if err != nil {
			return warnings, err
		}
		switch body := next.Body.(type) {
		case *event.Warning:
			if next.Source == event.FromPaddock && strings.Contains(body.Text, "one of this run's secrets") {
				warnings = append(warnings, body.Text)
			}
		case *event.Result:
			return warnings, nil
		}
	}
	return warnings, errors.New("its events end with no result")
}
