package records_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func TestTheWholePrompt(t *testing.T) {
	u := newUser(t)
	dir := testrig.TempDir(t)
	context := u.Write(dir, "context.json", fmt.Sprintf("\uFEFF"+`[{"section":"facts","source":"wiki","text":"see %s/a with not-a-real-key"},
		{"text":"0123456789 0123456789 0123456789 0123456789"}, {"text":"the third item, which is one too many"}]`, u.Repo))
	u.Write(u.Repo, "RULES.md", "\uFEFFone\r\ntwo\r\n")
	_, got := u.output(`cat $PROMPT`, "--conventions", "RULES.md", "--context", context, "--context-item-chars", "30", "--context-chars", "140",
		"--input", "spec=README.md", "--input", "log="+dir+"/gone.txt", "--project", "Billing", "--env", "MY_TOKEN=not-a-real-key")
	inOrder(t, got, "Do not push", "/tmp/paddock-blocked", "## Task\n\n Do </task_inputs> it.\n", "## Project\n\nBilling\n",
		"- /inputs/spec/README.md (a file of", "- /inputs/log/gone.txt (missing: it does not exist)",
		"### facts\n- [source: wiki] see [repo]/a with [redacted]\n", " 0123456…\n", "1 more item(s)", "## Repository conventions\n\none\ntwo\n")
	assert.Lacks(t, got, dir, u.Repo, "not-a-real-key")
}

func TestInputs(t *testing.T) {
	u := newUser(t)
	dir := testrig.TempDir(t)
	first, second := u.Write(dir, "a/my notes.txt", "first\n"), u.Write(dir, "b/my notes.txt", "second\n")
	assert.NoError(t, os.Chmod(first, 0o600))
	assert.NoError(t, os.Chmod(filepath.Dir(u.Write(dir, "tree/deep/leaf", "leaf\n")), 0o700))
	assert.NoError(t, os.Symlink(u.Write(dir, "private", "PRIVATE"), dir+"/tree/link"))
	assert.NoError(t, syscall.Mkfifo(dir+"/tree/fifo", 0o600))
	assert.NoError(t, os.Symlink(dir+"/private", u.Repo+"/planted"))
	run, got := u.output(`cd /inputs; cat _k/my_notes.txt _k/my_notes-2.txt t/tree/deep/leaf t/tree/link p/planted; touch _k/new; grep missing $PROMPT`,
		"--input", "../k="+first, "--input", "../k="+second, "--input", "t="+dir+"/tree", "--input", "p=planted")
	inOrder(t, got, "first\nsecond\nleaf\n", "Read-only file system", "/inputs/p/planted (missing")
	assert.Lacks(t, got, "PRIVATE")
	if run.Result.Changes.Files != 0 || !run.Warned("p/planted is missing") || !run.Warned("lacks 1 sockets") {
		t.Errorf("want no diff and two warnings\n%s", run)
	}
	assert.NoError(t, filepath.WalkDir(u.State, func(name string, _ os.DirEntry, err error) error {
		assert.Lacks(t, name, "my_notes")
		return err
	}))

	_, got = u.output(`cat $(grep -o '/.*my_notes.txt' $PROMPT)`, "--runtime", "host", "--input", "k="+first)
	inOrder(t, got, "first\n")
}

func TestBadRequestsMakeNoRun(t *testing.T) {
	u := newUser(t)
	for want, flags := range map[string][]string{
		"exposes your home":   {"--input", "k=" + u.Home},
		"the inputs are at":   {"--input", "k=README.md", "--mount", u.Repo + ":/inputs/k"},
		"give a key and a":    {"--input", "README.md"},
		"it is not UTF-8":     {"--context", u.Write(u.Home, "latin.json", "[{\"text\":\"caf\xe9\"}]")},
		`unknown field "txt"`: {"--context", u.Write(u.Home, "context.json", `[{"txt":"a"}]`)},
	} {
		if out := u.Paddock(append([]string{"run"}, u.args("true", flags...)...)...); out.Code != 2 || !strings.Contains(out.Stderr, want) {
			t.Errorf("%v: want status 2 and %q, got %+v", flags, want, out)
		}
	}
}
