//go:build linux

package bench

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-run/paddock/internal/git/worktree"
	"github.com/paddock-run/paddock/internal/testrig"
)

const changedFiles = 10

func BenchmarkCheckout(b *testing.B) {
	localWorld(b)
	repo, top, made := sourceRepo(b, 50_000), testrig.TempDir(b), 0
	// Nothing is deleted between rounds, and no round pays for writing out the one before.
	inNewDir := func(work func(dir string) (patch string)) func() time.Duration {
		return func() time.Duration {
			made++
			syscall.Sync()
			start := time.Now()
			patch := work(filepath.Join(top, fmt.Sprint(made)))
			took := time.Since(start)
			if n := strings.Count(patch, "diff --git"); n != changedFiles {
				b.Fatalf("the diff has %d files", n)
			}
			return took
		}
	}
	m := medians(3,
		inNewDir(func(dir string) string { return checkOutAndDiff(b, repo, dir, filepath.Join(top, "cache")) }),
		inNewDir(func(dir string) string { return checkOutAndDiff(b, repo, dir, dir+"-cache") }),
	)
	figure("Checkout and diff of 50,000 files", round(m[0]), "", "")
	figure("The same, the first time", round(m[1]), "", "")
}

func checkOutAndDiff(b *testing.B, repo, dir, cache string) string {
	options := worktree.Options{Dir: dir, CacheDir: cache}
	if os.Getuid() == 0 { // as in a run
		options.Owner = &worktree.Owner{UID: 65532, GID: 65532}
	}
	source, err := worktree.Resolve(b.Context(), repo, "", "")
	must(b, err)
	workspace, err := worktree.Create(b.Context(), source, options)
	must(b, err)
	if warnings := workspace.Warnings(); len(warnings) > 0 {
		b.Fatal(warnings)
	}
	edit(b, workspace.Root())
	var patch bytes.Buffer
	_, err = workspace.Collect(b.Context(), worktree.CollectOptions{Patch: &patch})
	must(b, err)
	return patch.String()
}

func sourcePath(i int) string {
	return fmt.Sprintf("module%d/package%d/file%d.txt", i/1000, i/20%50, i%20)
}

// sourceRepo is packed, as a clone is. Its files hold 100 to 4,000 bytes of seeded words.
func sourceRepo(b *testing.B, count int) string {
	random, repo := rand.New(rand.NewPCG(1, 2)), testrig.NewRepo(b, nil) //nolint:gosec // the same files each time
	stream := bytes.NewBufferString("commit refs/heads/files\ncommitter test <test@example.com> 1 +0000\ndata 0\n")
	for i := range count {
		var text strings.Builder
		for size := 100 + random.IntN(3900); text.Len() < size; {
			fmt.Fprintf(&text, "\tvalue%d := call%d(name%d)\n", random.IntN(50), random.IntN(200), random.IntN(50))
		}
		fmt.Fprintf(stream, "M 644 inline %s\ndata %d\n%s\n", sourcePath(i), text.Len(), &text)
	}
	cmd := exec.Command("git", "-C", repo, "fast-import", "--quiet", "--depth=0")
	cmd.Stdin = stream
	output(b, cmd)
	testrig.Git(b, repo, "checkout", "--quiet", "files")
	time.Sleep(time.Second) // until the index can be newer than every file, so that git trusts it
	testrig.Git(b, repo, "update-index", "--refresh", "--force-write-index")
	return repo
}

func edit(b *testing.B, root string) {
	for i := range changedFiles {
		file, err := os.OpenFile(filepath.Join(root, sourcePath(i*4999)), os.O_WRONLY|os.O_APPEND, 0)
		must(b, err)
		_, err = io.WriteString(file, "changed\n")
		must(b, err)
		must(b, file.Close())
	}
}
