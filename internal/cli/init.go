package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock-run/paddock/internal/cli/options"
	"github.com/paddock-run/paddock/internal/cli/render"
	"github.com/paddock-run/paddock/internal/cli/settings"
	"github.com/paddock-run/paddock/internal/cli/starter"
	"github.com/paddock-run/paddock/internal/fsutil/safefs"
	"github.com/paddock-run/paddock/internal/text/termtext"
	"github.com/paddock-run/paddock/plugin"
)

func initCommand() *cobra.Command {
	var dir string
	var yes bool
	cmd := &cobra.Command{
		Use: "init [--yes]", Short: "Write a paddock.yaml that gives the agent this project's toolchain and dependencies", Args: cobra.NoArgs,
		Long: `Write a paddock.yaml at the top of the repository, and show it for approval.

It reads the files of a Go, Node.js, Python, Rust or Java project, and a devcontainer.json. It runs none of them, and
never replaces a file.`,
		Example: "  paddock init\n  paddock init --yes --repo ../other",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return initRepository(cmd.Context(), cmp.Or(dir, "."), yes)
		},
	}
	cmd.Flags().BoolVar(&yes, "yes", false, "approve the file too, and do not ask")
	cmd.Flags().StringVar(&dir, "repo", "", "look in the repository around `DIR` (default: the current directory)")
	return cmd
}

func initRepository(ctx context.Context, dir string, yes bool) error {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return invalidf("%q is not a directory that can be read: check --repo", dir)
	}
	e, err := openEngine()
	if err != nil {
		return err
	}
	top, err := settingsDir(ctx, dir)
	if err != nil {
		return err
	}
	draft, err := starter.New(ctx, top)
	if draft != nil {
		for _, problem := range draft.Problems {
			render.Complain(problem)
		}
	}
	if err != nil {
		return invalidf("%w\n`paddock settings --help` shows how to write paddock.yaml by hand", err)
	}
	if err := writeDraft(top, draft.YAML()); err != nil {
		return err
	}
	files, err := loadSettings(ctx, e, top)
	if err != nil {
		return err
	}
	// The file is written, which is what was asked for, so declining to approve it is no failure.
	if err = askApproval(settings.RepoFile, files, yes); errors.Is(err, plugin.ErrNotApproved) {
		fmt.Printf("\nRuns need it approved. Edit it if you like, and then run: %s\n", termtext.Visible(files.repo.Subject().Command))
		return nil
	}
	return err
}

// writeDraft accepts a file that is the draft already, so that `paddock init --yes` can follow `paddock init`.
func writeDraft(top, text string) error {
	name := filepath.Join(top, settings.RepoFile)
	err := safefs.InRoot(top, func(root *os.Root) error {
		return safefs.Create(root, settings.RepoFile, 0o644, strings.NewReader(text))
	})
	switch {
	case err == nil:
		fmt.Printf("Wrote %s:\n\n%s\n", termtext.Visible(name), text)
	case errors.Is(err, fs.ErrExist) && holds(name, text):
		return nil
	case errors.Is(err, fs.ErrExist):
		return invalidf("%s exists, and is left as it is: review it with `paddock settings approve`, or move it away to start again", name)
	}
	return err
}

func holds(file, text string) bool {
	info, err := os.Lstat(file)
	if err != nil || !info.Mode().IsRegular() || info.Size() != int64(len(text)) {
		return false
	}
	content, _ := os.ReadFile(file)
	return string(content) == text
}

// suggestInit returns a note if a new sandbox would have only paddock's own image, and the project needs more.
func (f *settingsFiles) suggestInit(cmd *cobra.Command, req *plugin.Request) []string {
	chosen := f.repo.Exists || req.Image != "" || req.BaseImage != "" || len(req.Packages) > 0 || req.Runtime == options.Host
	if chosen || req.Resume != "" || cmd.Name() != "run" && cmd.Name() != "shell" {
		return nil
	}
	top := filepath.Dir(f.repo.Path)
	file := starter.Glance(top)
	if file == "" {
		return nil
	}
	// Any other adapter may have a toolchain in its image.
	if found, err := findCandidate(cmd.Context(), req.Adapter, top); err != nil || !strings.HasPrefix(found.Spec.Sandbox.Build.Dockerfile, "paddock:") {
		return nil
	}
	return []string{fmt.Sprintf("this repository has %s, but the sandbox has no toolchain to build or test it: `paddock init` sets one up", termtext.Visible(file))}
}
