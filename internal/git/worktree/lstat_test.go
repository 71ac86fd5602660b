package worktree

import (
	"fmt"
	"io/fs"
	"os"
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
	root, err := os.OpenRoot(r.src)
	r.must(err)
	defer root.Close()
	// Every open allocates, so this counts them without a clock.
	allocs := testing.AllocsPerRun(1, func() { eachInfo(root, files, func(e *entry, _ fs.FileInfo) { e.ID = "found" }) })
	if allocs > depth*leaves {
		t.Errorf("%v allocations for %d directories", allocs, depth+leaves)
	}
	for i, e := range files {
		r.equal(fmt.Sprint(e.Path, e.ID == "found"), fmt.Sprint(e.Path, i >= 2))
	}
}
