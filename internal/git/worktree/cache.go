package worktree

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/paddock-run/paddock/internal/fsutil/safefs"
	"github.com/paddock-run/paddock/internal/fsutil/tempdir"
	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

// A pack is one entry of the cache: a commit's history to some depth, and all
// that can be known from the commit alone. What it holds never changes, though a damaged one is written again.
type pack struct {
	dir string

	Shallow    string // the content of git's shallow file
	Files      []entry
	Ignores    map[string]string // each .gitignore, by path
	Submodules []gitlink
}

func (p *pack) objects() string { return filepath.Join(p.dir, "objects") }

// loadPack returns the cache's entry for src.Commit, and makes it if it is missing or damaged.
func loadPack(ctx context.Context, cacheDir string, src Source, depth int) (*pack, error) {
	cut, err := os.ReadFile(filepath.Join(src.CommonDir, "shallow"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// A shallow clone that is later deepened must not find its shorter history.
	key := sha256.Sum256(fmt.Appendf(nil, "%d listed %d %s", formatVersion, depth, cut))
	p := &pack{dir: filepath.Join(cacheDir, fmt.Sprintf("%s-%x", src.Commit, key[:6]))}
	if !isIntact(p.dir) {
		if err := buildPack(ctx, p.dir, src, depth, strings.Fields(string(cut))); err != nil {
			return nil, err
		}
	}
	if err := load(filepath.Join(p.dir, listingFile), p); err != nil {
		return nil, fmt.Errorf("the cache is damaged: remove %q: %w", p.dir, err)
	}
	return p, os.Chtimes(p.dir, time.Time{}, time.Now()) // its last use, for PruneCache
}

func buildPack(ctx context.Context, dir string, src Source, depth int, cut []string) (err error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	tmp, removeTmp, err := tempdir.Make(filepath.Dir(dir), "tmp-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, removeTmp()) }()

	// Borrowing the objects leaves the source's remotes, grafts and settings behind.
	gitDir := filepath.Join(tmp, "git")
	g := scratchGit(gitDir, src.SHA256, filepath.Join(src.CommonDir, "objects"))
	if g.Err() != nil {
		return g.Err()
	}
	objects, err := g.Git.Start(ctx, "cat-file", "--batch")
	if err != nil {
		return err
	}
	defer objects.Stop() //nolint:errcheck // its answers were checked

	p := &pack{dir: filepath.Join(tmp, "entry")}
	p.Shallow, err = boundary(objects, src.Commit, depth, cut)
	g.Fail(err)
	g.Fail(p.list(ctx, g, objects, src.Commit))
	packDir := filepath.Join(p.objects(), "pack")
	if g.Fail(errors.Join(os.MkdirAll(packDir, 0o755), p.writeShallow(gitDir))); g.Err() != nil {
		return g.Err()
	}
	// Deltas that the source has are reused; searching for more would cost more than it saves.
	if _, err := g.Git.Set("core.fsync=pack,pack-metadata").Feed(ctx, src.Commit+"\n", "pack-objects", "--quiet", "--revs",
		"--window=0", "--delta-base-offset", filepath.Join(packDir, "pack")); err != nil {
		return fmt.Errorf("%w: %w", errIncomplete, err)
	}
	// A listing that is whole stays. An earlier paddock that shares the cache needs the index that it keeps in its own.
	listing := filepath.Join(p.dir, listingFile)
	if os.Link(filepath.Join(dir, listingFile), listing) != nil || load(listing, new(pack)) != nil {
		err = save(listing, p, safefs.WriteAtomic)
	}
	if err := errors.Join(err, shareReadOnly(p.objects())); err != nil {
		return err
	}
	return install(ctx, p.dir, dir)
}

var errIncomplete = errors.New("objects are missing, as in a partial clone: check the commit out once, so that git fetches them")

// An empty shallow file would still make git call the repository shallow.
func (p *pack) writeShallow(gitDir string) error {
	if p.Shallow == "" {
		return nil
	}
	return gitcmd.WriteFile(gitDir, "shallow", p.Shallow)
}

// shareReadOnly lets the sandbox's user read dir whatever the umask.
func shareReadOnly(dir string) error {
	return filepath.WalkDir(dir, func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		mode := fs.FileMode(0o444)
		if d.IsDir() {
			mode = 0o755
		}
		return os.Chmod(name, mode)
	})
}

// anyDepth leaves the end of a history to the cut.
const anyDepth = math.MaxInt

// boundary returns the commits whose parents lie beyond depth, or beyond the source's own cut.
func boundary(objects *gitcmd.Batch, tip string, depth int, cut []string) (string, error) {
	var shallow strings.Builder
	seen := map[string]bool{tip: true}
	for level := []string{tip}; len(level) > 0; depth-- {
		var next []string
		err := readObjects(objects, level, func(i int, commit string) {
			header, _, _ := strings.Cut(commit, "\n\n")
			for line := range strings.SplitSeq(header, "\n") {
				parent, ok := strings.CutPrefix(line, "parent ")
				if !ok || !isObjectID(parent) {
					continue
				}
				if depth == 1 || slices.Contains(cut, level[i]) {
					shallow.WriteString(level[i] + "\n")
					return
				}
				if !seen[parent] {
					seen[parent], next = true, append(next, parent)
				}
			}
		})
		if err != nil {
			return "", err
		}
		level = next
	}
	return shallow.String(), nil
}

// maxMetadata bounds a commit, an ignore file or a list of refs held in memory.
const maxMetadata = 16 << 20

// readObjects asks git cat-file --batch for small objects.
func readObjects(objects *gitcmd.Batch, ids []string, each func(i int, content string)) error {
	if len(ids) == 0 {
		return nil
	}
	return objects.Ask(strings.Join(ids, "\n")+"\n", func(r *bufio.Reader) error {
		for i, id := range ids {
			line, err := r.ReadString('\n')
			if err != nil {
				return err
			}
			header := strings.Fields(line)
			if len(header) != 3 {
				return errIncomplete
			}
			size, err := strconv.Atoi(header[2])
			if err != nil || size > maxMetadata {
				return fmt.Errorf("object %s is above %d MiB", id, maxMetadata>>20)
			}
			content := make([]byte, size+1)
			if _, err := io.ReadFull(r, content); err != nil {
				return err
			}
			each(i, string(content[:size]))
		}
		return nil
	})
}

const (
	cachePoll = 20 * time.Millisecond
	cacheWait = 30 * time.Second
)

func cacheLock(cacheDir string) *flock.Flock { return flock.New(cacheDir, flock.SetFlag(os.O_RDONLY)) }

// holdCache keeps PruneCache out while a workspace uses packs that its state does not name yet.
func holdCache(ctx context.Context, cacheDir string) (*flock.Flock, error) {
	if err := os.MkdirAll(cacheDir, 0o700); err != nil {
		return nil, err
	}
	held := cacheLock(cacheDir)
	_, err := held.TryRLockContext(ctx, cachePoll)
	return held, err
}

// PruneOptions says which packs PruneCache removes.
type PruneOptions struct {
	CacheDir string
	WorkDir  string    // holds every workspace that was made from the cache
	Cutoff   time.Time // a pack used since then stays
	Gone     []string  // workspaces, by name, to count as removed
	DryRun   bool
}

// PruneCache removes the packs that no workspace needs, and calls removed for each.
func PruneCache(ctx context.Context, opts PruneOptions, removed func(name string, lastUsed time.Time)) error {
	ctx, cancel := context.WithTimeout(ctx, cacheWait)
	defer cancel()
	held := cacheLock(opts.CacheDir)
	defer held.Close()
	if _, err := held.TryLockContext(ctx, cachePoll); errors.Is(err, context.DeadlineExceeded) {
		return errors.New("a run is still being checked out: try again")
	} else if err != nil {
		return err
	}
	needed, err := neededPacks(opts.WorkDir, setOf(opts.Gone))
	if err != nil {
		return err
	}
	packs, err := os.ReadDir(opts.CacheDir)
	for _, p := range packs {
		info, gone := p.Info()
		if gone != nil || needed[p.Name()] || !info.ModTime().Before(opts.Cutoff) {
			continue
		}
		if !opts.DryRun {
			// If this is interrupted, what is left fails its checksum and is built again.
			if err := safefs.RemoveAll(filepath.Join(opts.CacheDir, p.Name())); err != nil {
				return err
			}
		}
		removed(p.Name(), info.ModTime())
	}
	return err
}

// neededPacks fails if it cannot tell what a workspace needs.
func neededPacks(workDir string, gone map[string]bool) (map[string]bool, error) {
	needed := map[string]bool{}
	workspaces, err := os.ReadDir(workDir)
	for _, dir := range workspaces {
		if dir.Type().IsRegular() || gone[dir.Name()] {
			continue
		}
		w, err := Open(filepath.Join(workDir, dir.Name()))
		if errors.Is(err, fs.ErrNotExist) && dir.IsDir() && !exists(filepath.Join(workDir, dir.Name(), "manifest")) {
			continue // it is being removed, or was never finished
		} else if err != nil {
			return nil, fmt.Errorf("any of them may be needed until you remove run %s and its resumes with `paddock rm`: %w", dir.Name(), err)
		}
		for _, r := range w.Repos {
			needed[r.packName()] = true
		}
	}
	return needed, err
}
