package gitcmd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

// Unbundle stores a bundle's objects once git has hashed and checked each, and every link from them. It returns
// the bundle's HEAD, if it has one. It does not use git fetch, which checks a bundle's objects only in recent versions.
// partial is nil unless g lacks objects, and then has the commits whose objects may be missing.
func (g Git) Unbundle(ctx context.Context, bundle string, partial []string) (head string, err error) {
	file, err := os.Open(bundle)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var tips []string
	r := bufio.NewReader(file)
	for line := ""; line != "\n"; { // the pack follows an empty line
		if line, err = r.ReadString('\n'); err != nil {
			return "", fmt.Errorf("their bundle is damaged: %w", err)
		}
		if id, name, _ := strings.Cut(line, " "); IsObjectID(id) {
			if tips = append(tips, id); name == "HEAD\n" {
				head = id
			}
		}
	}
	err = g.Stream(ctx, r, io.Discard, "index-pack", "--stdin", "--fix-thin", PackChecks(partial != nil))
	if err == nil && partial != nil {
		err = g.checkLinks(ctx, tips, partial)
	}
	if err != nil {
		return "", fmt.Errorf("they fail git's checks: %w", err)
	}
	return head, nil
}

// PackChecks is the flag of index-pack that checks all it can. In a partial clone that leaves out
// the links, since git would refuse a new tree for an old file in it that was never fetched.
func PackChecks(partial bool) string {
	if partial {
		return "--fsck-objects"
	}
	return "--strict"
}

// checkLinks fails unless all that the tips reach beyond the given commits is there, and of the right type.
func (g Git) checkLinks(ctx context.Context, tips, given []string) error {
	s := g.Series()
	files := s.Feed(ctx, strings.Join(tips, "\n")+"\n^"+strings.Join(given, "\n^")+"\n",
		"rev-list", "--stdin", "--objects", "--no-object-names", "--filter=object:type=blob", "--filter-provided-objects")
	// The walk reads each commit and tree, but no file.
	if strings.ReplaceAll(s.Feed(ctx, files, "cat-file", "--batch-check=%(objecttype)"), "blob\n", "") != "" {
		return errors.New("a tree has a file that is no blob")
	}
	return s.Err()
}
