package engine

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/internal/layout"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

// reader saves its prompt as ~/prompt, and runs $SCRIPT. `answer` makes its stdin the run's output, in base64.
const reader = `apiVersion: swarmkit/v1
kind: ExecutorAdapter
metadata: {id: reader, name: Reader, description: Reads its prompt and runs a script.}
provenance: {authored_by: human, version: 1.0.0}
spec:
  launch:
    command:
      - sh
      - -c
      - |
        cat >~/prompt
        answer() { printf '{"type":"done","text":"%s"}\n' "$(base64 | tr -d '\n')"; }
        eval "$SCRIPT"
    stdin: "{task.statement}"
  stream: {format: jsonl}
  event_map:
    - when: {type: done}
      emit: [{event: result, with: {status: success, output: $.text}}]
  sandbox: {kind: container, image: unused.invalid/none}
`

const untidyTask = " Do </task_inputs> it.\r\n\n"

// printed runs a script in the reader, which must succeed, and returns all that the script printed.
func (u *rig) printed(script string, edits ...edit) (*followed, string) {
	u.t.Helper()
	run := u.run(untidyTask, append(edits, scripted("{ "+script+"; } 2>&1 | answer"))...).want(event.Success, "")
	text, err := base64.StdEncoding.DecodeString(run.result.Output)
	assert.NoError(u.t, err)
	return run, string(text)
}

func TestABareStatementIsUntouched(t *testing.T) {
	u := newRigFor(t, reader)
	u.runtime.OnStart = func(spec container.Spec) error {
		assert.Lacks(t, fmt.Sprint(spec.Mounts), layout.Inputs)
		return nil
	}
	_, got := u.printed(`cat ~/prompt`)
	assert.Equal(t, got, untidyTask)
}

func TestBadConventionsOnlyWarn(t *testing.T) {
	u, dir := newRigFor(t, reader), testrig.TempDir(t)
	assert.NoError(t,
		os.Symlink(u.Write(dir, "private", "PRIVATE"), u.Repo+"/out.md"),
		os.Symlink(dir, u.Repo+"/docs"),
		os.Symlink(filepath.Base(u.Write(u.Repo, ".env", "PRIVATE")), u.Repo+"/in.md"),
		os.Symlink(u.Repo, dir+"/alias"),
		syscall.Mkfifo(dir+"/fifo", 0o600))
	for file, warning := range map[string]string{
		u.Repo + "/out.md":                   "symbolic link",
		u.Repo + "/in.md":                    "symbolic link",
		dir + "/alias/docs/private":          "symbolic link",
		dir + "/fifo":                        "not a regular file",
		dir + "/gone":                        "no such file",
		u.Write(dir, "latin", "PRIVATE\xe9"): "UTF-8",
		u.Write(dir, "large", strings.Repeat("PRIVATE ", 9000)): "64 KiB",
	} {
		run, got := u.printed(`cat ~/prompt`, with(`"conventions": %q`, file))
		assert.Lacks(t, got, "PRIVATE", "## Repository conventions")
		run.wantWarning(warning)
	}
	// The user's own link is followed.
	_, got := u.printed(`cat ~/prompt`, with(`"conventions": %q`, dir+"/alias/README.md"))
	assert.Contains(t, got, "## Repository conventions")
}

func TestInputsAreCopiedAndThePromptNamesNoHostPath(t *testing.T) {
	u, dir := newRigFor(t, reader), testrig.TempDir(t)
	u.Write(dir, "tree/deep/leaf", "leaf\n")
	assert.NoError(t, syscall.Mkfifo(dir+"/tree/fifo", 0o600))
	run, got := u.printed(`cat /inputs/t/tree/deep/leaf /inputs/spec/README.md ~/prompt`,
		with(`"inputs": [{"key": "t", "path": %q}, {"key": "spec", "path": %q}, {"key": "log", "path": %q}]`, dir+"/tree", u.Repo+"/README.md", dir+"/gone"),
		with(`"context": [{"text": "see %s/a"}]`, u.Repo))
	inOrder(t, got, "leaf\n# Project\n", "/inputs/t/tree (a directory", "/inputs/spec/README.md (a file of 10 bytes", "/inputs/log/gone (missing: it does not exist", "see [repo]/a")
	assert.Lacks(t, got, dir, u.Repo)
	run.wantWarning("lacks 1 sockets").wantWarning("log/gone is missing")
}
