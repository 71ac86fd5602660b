// Package starter drafts a first paddock.yaml from a repository's own files, by the rules in rules.yaml. It runs
// nothing of the repository's, and reads nothing outside it.
package starter

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/paddock-run/paddock/internal/text/termtext"
)

const (
	// maxProjects bounds the directories that one toolchain is installed in.
	maxProjects = 4
	// maxCommands keeps the file within what settings may hold, and short enough to be reviewed.
	maxCommands = 100
)

// ErrNoProject is the error for a repository that no rule matches.
var ErrNoProject = errors.New("found no project")

// A Draft is a paddock.yaml that is not yet written.
type Draft struct {
	// Sources are the files that showed what kind of project it is.
	Sources []string
	// Problems are about the files that could not be used. They are safe to print.
	Problems []string

	image    string
	packaged []string // the toolchains that packages stand in for
	packages []string
	env      map[string]string
	commands []command
}

type command struct {
	note, text string
	disabled   bool
}

// A match is a toolchain that a directory needs.
type match struct {
	toolchain
	project
}

// New drafts the file for the repository or directory top.
func New(ctx context.Context, top string) (*Draft, error) {
	rules, err := loadRules()
	if err != nil {
		return nil, err
	}
	repo, err := openRepository(top)
	if err != nil {
		return nil, err
	}
	defer repo.root.Close()
	repo.keepToTracked(ctx)

	d := &Draft{env: map[string]string{}}
	matches, dev := d.match(rules, repo), readDevContainer(repo)
	if dev.image != "" || len(dev.commands) > 0 {
		d.Sources = append(d.Sources, dev.file)
	}
	// paddock adds no features, so a dev container's image has a toolchain only if no feature is to add it.
	inImage := func(t toolchain) bool { return !slices.Contains(dev.features, t.Feature) }
	if d.image = dev.image; len(matches) > 0 && (d.image == "" || !inImage(matches[0].toolchain)) {
		first := matches[0]
		d.image = strings.ReplaceAll(first.Image, placeholder, first.Version.choose(first.project))
		inImage = func(t toolchain) bool { return t.Name == first.Name }
	}
	for _, m := range matches {
		if !inImage(m.toolchain) && !slices.Contains(d.packaged, m.Name) {
			d.packaged = append(d.packaged, m.Name)
			m.Otherwise.apply(m.project, d)
		}
		step{Steps: m.Steps}.apply(m.project, d)
	}
	d.addCommands(dev.commands)
	if len(d.commands) > maxCommands {
		return nil, fmt.Errorf("the projects here need over %d commands: write paddock.yaml by hand", maxCommands)
	}
	for _, problem := range repo.problems {
		d.Problems = append(d.Problems, termtext.Visible(problem))
	}
	if len(d.Sources) == 0 {
		return d, fmt.Errorf("%w: git tracks no %s or devcontainer.json here", ErrNoProject, rules.usualFiles())
	}
	return d, nil
}

// Glance returns a file that marks a project in top, if there is one. It reads no file and starts no git.
func Glance(top string) string {
	rules, rulesErr := loadRules()
	repo, err := openRepository(top)
	if errors.Join(rulesErr, err) != nil {
		return ""
	}
	defer repo.root.Close()
	d := &Draft{}
	d.match(rules, repo)
	return append(slices.Concat(d.Sources, repo.devContainers()), "")[0]
}

// match returns the projects at the top, and then those of other toolchains in the directories just below it.
func (d *Draft) match(rules rules, repo *repository) (matches []match) {
	var below []string
	entries, _ := fs.ReadDir(repo, ".")
	for _, entry := range entries {
		if entry.IsDir() && word.MatchString(entry.Name()) && !rules.NotProjects.MatchString(strings.ToLower(entry.Name())) {
			below = append(below, entry.Name())
		}
	}
	for _, dirs := range [][]string{{"."}, below} {
		for _, t := range rules.Toolchains {
			// Maven and Gradle share a feature, and a project that has both needs one.
			if !slices.ContainsFunc(matches, func(m match) bool { return m.Feature == t.Feature }) {
				matches = append(matches, d.matchIn(t, repo, dirs)...)
			}
		}
	}
	return matches
}

func (d *Draft) matchIn(t toolchain, repo *repository, dirs []string) (matches []match) {
	for _, dir := range dirs {
		var files []string
		for _, pattern := range t.Files {
			files = append(files, repo.glob(path.Join(dir, pattern))...)
		}
		if len(files) > 0 && len(matches) == maxProjects {
			repo.notePassedOver(files[0], fmt.Errorf("only %d projects of a kind are installed, so add it and any later ones by hand", maxProjects))
			break
		} else if len(files) > 0 {
			matches, d.Sources = append(matches, match{t, project{repo, dir}}), append(d.Sources, termtext.Visible(files[0]))
		}
	}
	return matches
}

func (r rules) usualFiles() string {
	var files []string
	for _, t := range r.Toolchains {
		files = append(files, t.Files...)
	}
	return strings.Join(files, ", ")
}

func (d *Draft) addCommands(more []command) {
	for _, c := range more {
		if !slices.ContainsFunc(d.commands, func(have command) bool { return have.text == c.text }) {
			d.commands = append(d.commands, c)
		}
	}
}

// YAML returns the file's text.
func (d *Draft) YAML() string {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	line("# Written by `paddock init` from %s.", termtext.Visible(strings.Join(d.Sources, ", ")))
	line("# After you edit it, run `paddock settings approve`.")
	if d.image != "" {
		line("\n# The agent is added to this image.\nbase_image: %s", scalar(d.image))
	}
	if len(d.packages) > 0 {
		line("\n# The image lacks %s. These are its distribution's packages, whose versions may be old.", strings.Join(d.packaged, " and "))
		line("packages: [%s]", strings.Join(d.packages, ", "))
	}
	if len(d.env) > 0 {
		line("\nenv:")
		for _, name := range slices.Sorted(maps.Keys(d.env)) {
			line("  %s: %s", name, scalar(d.env[name]))
		}
	}
	if len(d.commands) > 0 {
		line("\n# This runs once, with no agent, and again when a lock file changes. Later runs get a copy of what it left.\ninstall:\n  run:")
		for _, c := range d.commands {
			if c.note != "" {
				line("    # %s", c.note)
			}
			if c.disabled {
				line("    # - %s", scalar(c.text))
			} else {
				line("    - %s", scalar(c.text))
			}
		}
		line("  # The install may reach any public host, and the agent may not. You can list your mirrors instead.\n  allow: [public]")
	}
	return text.String()
}

// scalar writes text as one line of YAML in which nothing hides from a reader. YAML has all of Go's escapes.
func scalar(text string) string {
	if plain, err := yaml.Marshal(text); err == nil && string(plain) == text+"\n" && termtext.Visible(text) == text {
		return text
	}
	return fmt.Sprintf("%+q", text)
}
