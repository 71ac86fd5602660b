package worktree

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/internal/fsutil"
	"github.com/paddock-run/paddock/internal/fsutil/safefs"
	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

// A rig is a source repository, and a home with a git configuration of its own.
type rig struct {
	testing.TB
	top, src string
	made     int
}

// newRig runs script in a new repository, and commits what it leaves.
func newRig(tb testing.TB, script string) *rig {
	tb.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		tb.Skip("git is not installed")
	}
	top, err := filepath.EvalSymlinks(tb.TempDir())
	r := &rig{TB: tb, top: top, src: filepath.Join(top, "src")}
	r.must(err)
	tb.Cleanup(func() { r.must(safefs.RemoveAll(top)) })
	tb.Setenv("HOME", top)
	tb.Setenv("XDG_CONFIG_HOME", top)
	tb.Setenv("GIT_CONFIG_GLOBAL", top+"/.gitconfig")
	tb.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	r.must(gitcmd.WriteFile(top, ".gitconfig", "[user]\nname=u\nemail=u@example.com\n[protocol \"file\"]\nallow=always\n[init]\ndefaultBranch=main\n"))
	r.must(os.WriteFile(filepath.Join(top, "trap"), []byte("#!/bin/sh\ntouch '"+top+"/sprung'\n"), 0o755))
	r.sh(top, "git init -q src; cd src\n"+script+"\ngit add -A; git commit -q --allow-empty -m base")
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

const agent = "GIT_AUTHOR_NAME=agent GIT_COMMITTER_NAME=agent EMAIL=agent@example.com"

func (r *rig) shell(home, dir, script string) string {
	r.Helper()
	cmd := exec.CommandContext(r.Context(), "sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "GIT_CONFIG_NOSYSTEM=1", "TOP=" + r.top, "TRAP=" + r.top + "/trap"}
	if home == os.DevNull { // a sandbox's home gives an identity
		cmd.Env = append(cmd.Env, strings.Fields(agent)...)
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		r.Fatalf("%s\n%v: %s%s", script, err, out, &stderr)
	}
	return string(out)
}

// sh acts as the user.
func (r *rig) sh(dir, script string) string { r.Helper(); return r.shell(r.top, dir, script) }

// harness acts in the workspace, with no git configuration.
func (r *rig) harness(w *Workspace, script string) string {
	r.Helper()
	return r.shell(os.DevNull, w.Root(), script)
}

// sandbox acts in a root that has the system's programs and the workspace's mounts.
func (r *rig) sandbox(w *Workspace, user, script string) string {
	r.Helper()
	if os.Getuid() != 0 || exec.CommandContext(r.Context(), "unshare", "-m", "true").Run() != nil {
		r.Skip("mounts need root and unshare")
	}
	setup := `root=$TOP/root; mkdir -p $root; mount -t tmpfs -o mode=755 none $root
for d in /usr /bin /lib /lib64 /dev; do [ ! -d $d ] || { mkdir $root$d; mount --rbind $d $root$d; }; done
`
	for _, m := range w.Mounts() {
		mode := map[bool]string{true: "ro", false: "rw"}[m.ReadOnly]
		setup += fmt.Sprintf("[ -e $root%[2]s ] || mkdir -p $root%[2]s; mount --bind -o %[3]s %[1]s $root%[2]s\n", m.Source, m.Target, mode)
	}
	setup += fmt.Sprintf(`HOME=/none %s exec chroot --userspec=%s $root sh -ec "cd /workspace; $(cat $TOP/inside)"`, agent, user)
	r.must(gitcmd.WriteFile(r.top, "inside", script))
	r.must(gitcmd.WriteFile(r.top, "outside", setup))
	return r.sh(r.top, "unshare -m --propagation private sh -e outside")
}

func (r *rig) options() Options {
	r.made++
	return Options{Dir: filepath.Join(r.top, "runs", fmt.Sprint(r.made)), CacheDir: filepath.Join(r.top, "cache"), OnHost: true}
}

func (r *rig) create(repo, ref, workdir string, changes ...func(*Options)) *Workspace {
	r.Helper()
	src, err := Resolve(r.Context(), repo, ref, workdir)
	r.must(err)
	opts := r.options()
	for _, change := range changes {
		change(&opts)
	}
	w, err := Create(r.Context(), src, opts)
	r.must(err)
	return w
}

func mounted(o *Options) { o.OnHost = false }

func (r *rig) checkout() *Workspace { r.Helper(); return r.create(r.src, "", "") }

// collect leaves $TOP/patch and $TOP/bundle, and works as another process would.
func (r *rig) collect(w *Workspace, exclude ...string) Summary {
	r.Helper()
	w, err := Open(w.dir)
	r.must(err)
	var patch bytes.Buffer
	sum, err := w.Collect(r.Context(), CollectOptions{Patch: &patch, CommitsFile: filepath.Join(r.top, "bundle"), Exclude: exclude})
	r.must(err)
	r.must(gitcmd.WriteFile(r.top, "patch", patch.String()))
	r.trapUnsprung()
	return sum
}

func (r *rig) trapUnsprung() {
	r.Helper()
	if exists(filepath.Join(r.top, "sprung")) {
		r.Fatal("the host ran a planted command")
	}
}

// springs shows that the trap is real, by walking into it.
func (r *rig) springs(dir, script string) {
	r.Helper()
	r.trapUnsprung()
	r.sh(dir, "("+script+") || true; rm $TOP/sprung")
}

// applies checks that the patch turns dir into the workspace, but for what it says it left out.
func (r *rig) applies(dir string, w *Workspace, sum Summary) {
	r.Helper()
	r.sh(dir, "git apply $TOP/patch")
	got, want := r.files(dir, false), r.files(w.Root(), false)
	for _, left := range sum.LeftOut {
		gone := func(name, _ string) bool { return fsutil.Within(name, strings.TrimSuffix(left.Path, "/")) }
		maps.DeleteFunc(got, gone)
		maps.DeleteFunc(want, gone)
	}
	r.sameFiles(got, want)
}

func (r *rig) sameFiles(got, want map[string]string) {
	r.Helper()
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(got)), maps.Keys(want)) {
		if got[name] != want[name] {
			r.Fatalf("%q is %.200q, want %.200q", name, got[name], want[name])
		}
	}
}

func (r *rig) files(dir string, withGit bool) map[string]string {
	r.Helper()
	found := map[string]string{}
	r.must(filepath.WalkDir(dir, func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		rel := strings.TrimPrefix(name, dir+"/")
		info, err := d.Info()
		switch {
		case err != nil || !withGit && slices.Contains(strings.Split(rel, "/"), ".git"):
		case info.Mode().IsRegular() && info.Size() < 1<<20:
			var data []byte
			data, err = os.ReadFile(name)
			found[rel] = gitMode(info) + " " + string(data)
		case gitMode(info) == gitcmd.ModeSymlink:
			found[rel], err = os.Readlink(name)
		}
		return err
	}))
	return found
}

func (r *rig) equal(got, want any) {
	r.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Fatalf("got  %q\nwant %q", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (r *rig) mentions(got any, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			r.Fatalf("%v\nlacks %q", got, part)
		}
	}
}

func changed(sum Summary) string {
	var all []string
	for _, f := range sum.Files {
		all = append(all, f.Kind[:1]+":"+f.Path)
	}
	return strings.Join(all, " ")
}
