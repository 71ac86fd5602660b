package apply

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/internal/fsutil"
	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

// placeSubmodules puts into final, in place of their files, the submodules where the harness's last commit has them.
// Any other repository that it committed stays files, since its commit does not come back.
func (b *brancher) placeSubmodules(final, committed files) {
	lacking := 0
	for _, dir := range sortedNames(committed) {
		link := committed[dir]
		if link.Mode != gitcmd.ModeGitlink {
			continue
		}
		origin := b.originOf(dir, committed)
		if origin == "" || fsutil.WithinSet(dir, final) {
			continue
		}
		had, has := below(b.base, origin), below(final, dir)
		for name := range has {
			delete(final, dir+"/"+name)
		}
		if final[dir] = link; link != b.gitlinks[origin] {
			b.note("the harness moved the submodule %q to commit %.12s. Commits and changes that it made in there do not come back in a branch: apply without --branch has their files", dir, link.ID)
			continue
		}
		all := maps.Clone(had)
		maps.Copy(all, has)
		for name := range all {
			if had[name] != has[name] {
				lacking++
			}
		}
	}
	if lacking > 0 {
		b.note("a branch cannot hold changes inside submodules, so it lacks %d of the changed files: apply without --branch has them", lacking)
	}
}

// originOf returns the base's path for the submodule that is committed at dir, or "".
// One that has left its path is known by its commit or, if that changed too, by its name.
func (b *brancher) originOf(dir string, committed files) string {
	if !b.gitlinks[dir].Absent() {
		return dir
	}
	for _, alike := range []func(string) bool{
		func(old string) bool { return b.gitlinks[old] == committed[dir] },
		func(old string) bool { return path.Base(old) == path.Base(dir) },
	} {
		if i := slices.IndexFunc(b.submodules, func(old string) bool { return committed[old].Mode != gitcmd.ModeGitlink && alike(old) }); i >= 0 {
			return b.submodules[i]
		}
	}
	return ""
}

// below returns the files below dir, by their paths from there.
func below(all files, dir string) files {
	found, prefix := files{}, dir+"/"
	for name, v := range all {
		if inside, ok := strings.CutPrefix(name, prefix); ok {
			found[inside] = v
		}
	}
	return found
}
