package worktree

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
)

func TestLookingAtADeepTreeOpensEachDirectoryOnce(t *testing.T) {
	const depth, leaves = 100, 100
	deep := strings.Repeat("d/", depth)
	r := newRig(t, fmt.Sprintf("ln -s d link; : > top; (mkdir -p %s; cd %[1]s; for i in $(seq %d); do mkdir $i; : > $i/f; done)", deep, leaves))
	files := []entry{{Path: "gone/d/f"}, {Path: "link/" + deep[2:] + "1/f"}}
	for i := range leaves {
		files = append(files, entry{Path: fmt.Sprint(deep, i+1, "/f")})
	}
	files = append(files, entry{Path: "top"})
	// Every open allocates, so this counts them without a clock.
	allocs := testing.AllocsPerRun(1, func() { r.must(eachInfo(r.src, files, func(e *entry, _ fs.FileInfo) { e.ID = "found" })) })
	if allocs > depth*leaves {
		t.Errorf("%v allocations for %d directories", allocs, depth+leaves)
	}
	for i, e := range files {
		r.equal(fmt.Sprint(e.Path, e.ID == "found"), fmt.Sprint(e.Path, i >= 2))
	}
}
