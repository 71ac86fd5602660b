// Package githistory makes the long history of a project that merges topic branches.
package githistory

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Shape says how large a history is. The same shape gives the same commits.
type Shape struct {
	Commits, Files int
	// Release is the number of merges from one annotated tag to the next, with a lightweight one between. 0 gives no tags.
	Release int
}

// Import replaces the branch main of the repository in dir, and leaves its files alone. Each commit of main merges a
// topic of one to five commits, which forked a little earlier or, one time in ten, from the release before the last.
func Import(t testing.TB, dir string, shape Shape) {
	t.Helper()
	cmd := exec.Command("git", "-C", dir, "fast-import", "--quiet", "--force")
	var stderr strings.Builder
	cmd.Stderr, cmd.Env = &stderr, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	in, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	w := writer{Writer: bufio.NewWriter(in), random: rand.New(rand.NewPCG(1, 2))} //nolint:gosec // the same history each time
	w.history(shape)
	_ = w.Flush() // git says why
	in.Close()
	if err := cmd.Wait(); err != nil {
		t.Fatalf("git fast-import: %v\n%s", err, &stderr)
	}
}

type writer struct {
	*bufio.Writer
	random         *rand.Rand
	marks, commits int
}

func (w *writer) history(shape Shape) {
	files := make([][]string, shape.Files)
	var all strings.Builder
	for i := range files {
		for range 10 + w.random.IntN(200) {
			files[i] = append(files[i], w.line())
		}
		all.WriteString(w.blob(i, files[i]))
	}
	main := []int{w.commit("main", all.String())}
	for w.commits < shape.Commits {
		fork := len(main) - 1 - w.random.IntN(30)
		if shape.Release > 0 && w.random.IntN(10) == 0 {
			fork = (len(main)/shape.Release - 1) * shape.Release
		}
		tip, changes := main[max(fork, 0)], ""
		for range 1 + w.random.IntN(5) {
			i := w.random.IntN(1 + w.random.IntN(len(files))) // some files change more than others
			files[i][w.random.IntN(len(files[i]))] = w.line()
			change := w.blob(i, files[i])
			tip, changes = w.commit("topic", fmt.Sprintf("from :%d\n%s", tip, change)), changes+change
		}
		merge := w.commit("main", fmt.Sprintf("from :%d\nmerge :%d\n%s", main[len(main)-1], tip, changes))
		if n := len(main); shape.Release > 0 && n%shape.Release == 0 {
			fmt.Fprintf(w, "tag v1.%d\nfrom :%d\ntagger %s\ndata 8\nRelease\n", n/shape.Release, merge, w.person())
		} else if shape.Release > 0 && n%shape.Release == shape.Release/2 {
			fmt.Fprintf(w, "reset refs/tags/preview-%d\nfrom :%d\n", n/shape.Release, merge)
		}
		main = append(main, merge)
	}
}

func (w *writer) line() string {
	return fmt.Sprintf("\tvalue%d := call%d(name%d)\n", w.random.IntN(50), w.random.IntN(200), w.random.IntN(50))
}

func (w *writer) person() string {
	return fmt.Sprintf("test <test@example.com> %d +0000", 1_200_000_000+600*w.commits)
}

// blob returns the line of a commit that gives the i'th file this content.
func (w *writer) blob(i int, lines []string) string {
	content := strings.Join(lines, "")
	w.marks++
	fmt.Fprintf(w, "blob\nmark :%d\ndata %d\n%s\n", w.marks, len(content), content)
	return fmt.Sprintf("M 644 :%d module%d/package%d/file%d.txt\n", w.marks, i/400, i/20%20, i)
}

func (w *writer) commit(branch, rest string) (mark int) {
	w.marks++
	w.commits++
	fmt.Fprintf(w, "commit refs/heads/%s\nmark :%d\ncommitter %s\ndata <<END\nChange %d\nEND\n%s\n", branch, w.marks, w.person(), w.commits, rest)
	return w.marks
}
