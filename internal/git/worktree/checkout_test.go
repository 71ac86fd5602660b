package worktree

import (
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-run/paddock/internal/git/gitcmd"
	"github.com/paddock-run/paddock/internal/testrig/caseless"
)

// everyKind has enough files for several workers, and each kind that an attribute converts.
const everyKind = `for d in a a.b a/b a/b/c ab 'é x'; do mkdir -p "$d"; for f in $(seq 200); do echo "$d $f" > "$d/$f"; done; done
: > empty; seq 50000 > large; echo x > program; chmod +x program; ln -s a/1 link
printf 'one\ntwo\n' | tee text.auto a/b/text.bat > text.lf; echo '$Id$' > a/with.id; printf 'é\n' | iconv -f utf-8 -t utf-16le > wide.u16
printf '[attr]dos text eol=crlf\n*.auto text=auto\n*.bat dos\n*.lf eol=lf\n*.u16 working-tree-encoding=UTF-16LE\n' > .gitattributes
echo '*.id ident' > a/.gitattributes`

func TestTheCheckoutIsWhatGitWouldWrite(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		t.Run(format, func(t *testing.T) {
			r := newRig(t, "rm -rf .git; git init -q --object-format="+format+"\n"+everyKind)
			r.sh(r.top, "git clone -q src clone")
			for range 2 { // the second is from the cache
				w := r.checkout()
				r.sameFiles(r.files(w.Root(), false), r.files(filepath.Join(r.top, "clone"), false))
				// diff-files refreshes nothing, so it lists a file whose time or size the index has wrong.
				r.equal(r.harness(w, "git diff-files --name-only; git fsck 2>&1; git status --porcelain"), "")
				r.equal(changed(r.collect(w)), "")
			}
		})
	}
}

func TestTheHarnessOwnsEveryKindOfFile(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("needs root")
	}
	r := newRig(t, everyKind)
	w := r.create(r.src, "", "", func(o *Options) { o.Owner = &Owner{UID: 65532, GID: 65533} })
	r.must(filepath.Walk(w.Root(), func(name string, info fs.FileInfo, err error) error {
		if err == nil {
			owner := info.Sys().(*syscall.Stat_t)
			r.equal(fmt.Sprint(name, owner.Uid, owner.Gid), fmt.Sprint(name, 65532, 65533))
		}
		return err
	}))
}

// Where case is ignored, a link of the commit can stand where one of its directories or files goes.
func TestTheCheckoutFollowsNoLink(t *testing.T) {
	caseless.Run(t, func(dir string) {
		for i, names := range []string{"A a/f", "a A/f", "A a", "a A"} {
			link, file, _ := strings.Cut(names, " ")
			target := "$TOP/outside"
			if path.Dir(file) == "." {
				target += "/f"
			}
			r := newRig(t, fmt.Sprintf("mkdir -p $TOP/outside %s; ln -s %s %s; echo new > %s", path.Dir(file), target, link, file))
			src, err := Resolve(t.Context(), r.src, "", "")
			r.must(err)
			opts := r.options()
			opts.Dir = filepath.Join(dir, fmt.Sprint(i))
			_, err = Create(t.Context(), src, opts)
			r.must(err)
			r.equal(r.sh(r.top, "ls outside"), "")
		}
	})
}

func TestATreeThatIsOutOfOrderIsCheckedOut(t *testing.T) {
	r := newRig(t, "echo x > a")
	id, err := hex.DecodeString(strings.TrimSpace(r.sh(r.src, "git rev-parse HEAD:a")))
	r.must(err)
	r.must(gitcmd.WriteFile(r.top, "tree", fmt.Sprintf("100644 b\x00%s100644 a\x00%[1]s", id)))
	r.sh(r.src, "git branch odd $(git commit-tree -m odd $(git hash-object -w -t tree --literally $TOP/tree))")
	w := r.create(r.src, "odd", "")
	r.equal(r.harness(w, "git diff-files --name-only; cat a b; echo y > b"), "x\nx\n")
	r.equal(changed(r.collect(w)), "m:b")
}

func TestAPathThatGitCannotWriteIsRefused(t *testing.T) {
	r := newRig(t, "echo x > a")
	r.sh(r.src, "git update-index --add --cacheinfo 100644,$(git rev-parse HEAD:a),"+strings.Repeat("directory/", 500)+"f; git commit -qm long")
	src, err := Resolve(t.Context(), r.src, "", "")
	r.must(err)
	_, err = Create(t.Context(), src, r.options())
	r.mentions(err, "check out")
}
