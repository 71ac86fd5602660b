package engine

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"syscall"

	"github.com/paddock-run/paddock/container"
)

// scratchDir, among a run's files, holds all that is removed when it ends: the home, /tmp, the inputs and init.
const scratchDir = "sandbox"

// unprivilegedID is who the harness is when root calls. Debian reserves this range and gives it to no one.
const unprivilegedID = 65532

// user is who the harness runs as.
type user struct {
	uid, gid int
	// foreign says that this is not the caller, so the run's directories must be handed over.
	foreign bool
}

// chooseUser is the caller, so that the files are theirs, unless the caller is root.
func (p *plan) chooseUser() user {
	if os.Getuid() != 0 || p.onHost() {
		return user{uid: os.Getuid(), gid: os.Getgid()}
	}
	if info, err := os.Stat(p.source.Workdir); err == nil {
		owner := info.Sys().(*syscall.Stat_t)
		return user{uid: int(owner.Uid), gid: int(owner.Gid), foreign: true}
	}
	return user{uid: unprivilegedID, gid: unprivilegedID, foreign: true}
}

// inside is the user as a container sees it. Rootless Docker maps the caller to root and has no keep-id.
func (u user) inside(engine container.Info) user {
	if engine.Rootless && engine.Name == "docker" {
		return user{}
	}
	return u
}

// can goes by the mode alone, and knows nothing of ACLs. rights are in the place of the owner's, as in 0o200.
func (u user) can(info fs.FileInfo, rights fs.FileMode) bool {
	switch owner := info.Sys().(*syscall.Stat_t); {
	case int(owner.Uid) == u.uid:
	case int(owner.Gid) == u.gid:
		rights >>= 3
	default:
		rights >>= 6
	}
	return info.Mode()&rights == rights
}

func (r *run) scratch(elements ...string) string {
	return r.journal.Path(append([]string{scratchDir}, elements...)...)
}

// etcFiles stand in for the image's, which know nothing of this uid and may be missing.
func etcFiles(u user) map[string]string {
	// An empty shell means /bin/sh, yet leaves a harness free to prefer bash, which is what models write.
	passwd, group := fmt.Sprintf("agent:x:%d:%d:agent:%s:\n", u.uid, u.gid, homePath), fmt.Sprintf("agent:x:%d:\n", u.gid)
	return map[string]string{
		"/etc/passwd":      passwd + "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n",
		"/etc/group":       group + "root:x:0:\nnogroup:x:65534:\n",
		"/etc/hosts":       "127.0.0.1 localhost paddock\n::1 localhost\n",
		"/etc/resolv.conf": "nameserver 127.0.0.1\n",
	}
}

func etcPaths() []string { return slices.Sorted(maps.Keys(etcFiles(user{}))) }

func (r *run) writeOwnFiles(inside user) error {
	for target, content := range r.ownFiles(inside) {
		source := r.scratch(path.Base(target))
		// Chmod, since the umask could keep the harness's uid out.
		if err := errors.Join(os.WriteFile(source, []byte(content), 0o600), os.Chmod(source, 0o644)); err != nil {
			return err
		}
	}
	return nil
}

// ownFiles are by their paths inside.
func (r *run) ownFiles(inside user) map[string]string {
	contents := etcFiles(inside)
	if r.CACerts != "" {
		contents[caPath] = r.CACerts
	}
	return contents
}

func (r *run) listOwnMounts() []container.Mount {
	mounts := []container.Mount{
		{Source: r.scratch("init"), Target: initPath, ReadOnly: true, Relabel: true},
		{Source: r.scratch("home"), Target: homePath, Relabel: true},
		{Source: r.scratch("tmp"), Target: tmpPath, Relabel: true},
	}
	if len(r.Inputs) > 0 {
		mounts = append(mounts, container.Mount{Source: r.scratch("inputs"), Target: inputsPath, ReadOnly: true, Relabel: true})
	}
	for _, target := range slices.Sorted(maps.Keys(r.ownFiles(user{}))) {
		mounts = append(mounts, container.Mount{Source: r.scratch(path.Base(target)), Target: target, ReadOnly: true, Relabel: true})
	}
	for _, mount := range r.workspace.Mounts() {
		mounts = append(mounts, container.Mount{Source: mount.Source, Target: mount.Target, ReadOnly: mount.ReadOnly, Relabel: mount.Private})
	}
	return mounts
}

func copyProgram(target, source string) error {
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	// A child forked now would hold the file open for writing, and the kernel would refuse to run it.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	out, err := os.Create(target)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Chmod(0o555), out.Close())
}
