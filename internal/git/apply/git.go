package apply

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// A git says where, and with what settings, to run git.
type git struct {
	dir    string
	env    []string
	config []string // -c arguments
}

// No hook runs, and a private index means what it says whatever the user's own is like.
var settings = []string{
	"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false", "-c", "core.safecrlf=false",
	"-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", "-c", "core.ignoreStat=false",
}

// userGit has the user's configuration and environment, which their filters need, less what names another repository.
func userGit(dir string) git {
	elsewhere := []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES"}
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(elsewhere, name)
	})
	return git{dir: dir, env: append(env, "GIT_NO_LAZY_FETCH=1", "GIT_NO_REPLACE_OBJECTS=1")}
}

// plainGit reads no configuration but that of gitDir.
func plainGit(dir, gitDir string) git {
	return git{dir: dir, env: []string{
		"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "GIT_DIR=" + gitDir,
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_ATTR_NOSYSTEM=1",
	}}
}

func (g git) with(env ...string) git { return git{g.dir, slices.Concat(g.env, env), g.config} }

func (g git) set(setting string) git {
	return git{g.dir, g.env, append(slices.Clip(g.config), "-c", setting)}
}

func (g git) stream(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", slices.Concat(settings, g.config, args)...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = g.dir, g.env, stdin, stdout, &stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("git %s: %.1000q (%w)", args[0], strings.Join(strings.Fields(stderr.String()), " "), err)
	}
	return nil
}

func (g git) feed(ctx context.Context, stdin string, args ...string) (string, error) {
	var out strings.Builder
	err := g.stream(ctx, strings.NewReader(stdin), &out, args...)
	return out.String(), err
}

// ask is for a command whose answer is one line, or nothing.
func (g git) ask(ctx context.Context, args ...string) (string, error) {
	out, err := g.feed(ctx, "", args...)
	return strings.TrimSpace(out), err
}

// The modes that git gives files. A submodule is a gitlink.
const (
	modeFile       = "100644"
	modeExecutable = "100755"
	modeSymlink    = "120000"
	modeGitlink    = "160000"
)

// A version is what a path holds. The zero value is no file.
type version struct{ mode, id string }

func (v version) absent() bool  { return v == version{} }
func (v version) regular() bool { return v.mode == modeFile || v.mode == modeExecutable }

// files are versions by slash-separated path.
type files map[string]version

// setIndex makes g's index hold exactly these files.
func (g git) setIndex(ctx context.Context, all files) error {
	return g.setIndexOver(ctx, "--empty", all)
}

// setIndexOver makes g's index hold these files on top of a commit's.
func (g git) setIndexOver(ctx context.Context, commit string, all files) error {
	var lines strings.Builder
	for _, name := range sortedNames(all) {
		if v := all[name]; !v.absent() {
			lines.WriteString(v.mode + " " + v.id + "\t" + name + "\x00")
		}
	}
	if _, err := g.ask(ctx, "read-tree", commit); err != nil {
		return err
	}
	_, err := g.feed(ctx, lines.String(), "update-index", "-z", "--index-info")
	return err
}

// treeFiles lists a commit's files, and leaves them in g's index.
func (g git) treeFiles(ctx context.Context, commit string) (files, error) {
	if _, err := g.ask(ctx, "read-tree", commit); err != nil {
		return nil, err
	}
	return g.index(ctx)
}

// writeTree returns the id of a tree of these files.
func (g git) writeTree(ctx context.Context, all files) (string, error) {
	if err := g.setIndex(ctx, all); err != nil {
		return "", err
	}
	return g.ask(ctx, "write-tree")
}

// attribute returns its value for each path that has one. A binary attribute is "set" or "unset".
func (g git) attribute(ctx context.Context, attribute string, names []string, flags ...string) (map[string]string, error) {
	out, err := g.feed(ctx, joinRecords(names), slices.Concat([]string{"check-attr", "-z", "--stdin"}, flags, []string{attribute})...)
	values := map[string]string{}
	for answer := range slices.Chunk(records(out), 3) { // path, attribute, value
		if len(answer) == 3 && answer[2] != "unspecified" {
			values[answer[0]] = answer[2]
		}
	}
	return values, err
}

// filters returns the name of each path's filter, if it has one.
func (g git) filters(ctx context.Context, names []string, flags ...string) (map[string]string, error) {
	filters, err := g.attribute(ctx, "filter", names, flags...)
	maps.DeleteFunc(filters, func(_, filter string) bool { return filter == "set" || filter == "unset" })
	return filters, err
}

// lfs is the name of Git LFS's filter. A patch holds its files in full, where git expects pointers.
const lfs = "lfs"

// clean stores a regular file as `git add` would at name.
func (g git) clean(ctx context.Context, name string, v version) (version, error) {
	content, err := g.feed(ctx, "", "cat-file", "blob", v.id)
	if err != nil {
		return v, err
	}
	id, err := g.feed(ctx, content, "hash-object", "-w", "--stdin", "--path="+name)
	return version{v.mode, strings.TrimSpace(id)}, err
}

func (g git) index(ctx context.Context) (files, error) {
	out, err := g.feed(ctx, "", "ls-files", "--stage", "-z")
	all := files{}
	for _, record := range records(out) {
		meta, name, _ := strings.Cut(record, "\t")
		fields := strings.Fields(meta) // mode, id, stage
		all[name] = version{fields[0], fields[1]}
	}
	return all, err
}

// records splits the output of a command run with -z.
func records(out string) []string {
	all := strings.Split(out, "\x00")
	return all[:len(all)-1]
}

func joinRecords(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return strings.Join(names, "\x00") + "\x00"
}
