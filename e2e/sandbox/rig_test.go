package sandbox

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	containertypes "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// user is a world whose test runs in parallel.
type user struct {
	*world.World
	t     *testing.T
	shell string
}

func newUser(t *testing.T) *user {
	t.Helper()
	t.Parallel()
	return &user{World: world.New(t), t: t}
}

var busyboxImage struct {
	sync.Mutex
	name string
}

// busybox asks the engine only once, since Podman is slow to describe itself.
func busybox(t *testing.T) string {
	t.Helper()
	busyboxImage.Lock()
	defer busyboxImage.Unlock()
	if busyboxImage.name == "" {
		busyboxImage.name = testrig.BusyboxImage(t)
	}
	return busyboxImage.name
}

// script wraps commands so that the first to fail ends the run, and their output is its answer.
func script(commands string) string {
	return `not() { if "$@"; then return 1; fi; }
(set -ex
` + commands + `
) >/tmp/.out
status=$?; [ $status = 0 ] || exit $status
finish "=$(base64 -w0 </tmp/.out)"`
}

func (u *user) start(commands string, flags ...string) *world.Run {
	u.t.Helper()
	if u.shell == "" {
		u.shell = u.Approve(adapter("shell", "image: "+busybox(u.t)))
	}
	return u.Start(append([]string{"--timeout", "3m", u.shell, script(commands)}, flags...)...)
}

// sh runs commands that must succeed, and returns what they printed.
func (u *user) sh(commands string, flags ...string) (*world.Run, string) {
	u.t.Helper()
	run := u.start(commands, flags...)
	return run, printed(u.t, run)
}

func printed(t *testing.T, run *world.Run) string {
	t.Helper()
	out, err := base64.StdEncoding.DecodeString(run.Wait().Want(event.Success, "").Result.Output[1:])
	check(t, err)
	return string(out)
}

func (u *user) api() *client.Client {
	u.t.Helper()
	api, err := client.NewClientWithOpts(client.WithHost(u.Engine.Host), client.WithAPIVersionNegotiation())
	check(u.t, err)
	u.t.Cleanup(func() { _ = api.Close() })
	return api
}

func (u *user) containers(run string) []containertypes.Summary {
	u.t.Helper()
	found, err := u.api().ContainerList(u.t.Context(), containertypes.ListOptions{All: true, Filters: filters.NewArgs(filters.Arg("name", "paddock-"+run))})
	check(u.t, err)
	return found
}

// stateWith lists the files in the state directory whose path or content holds text.
func (u *user) stateWith(text string) (names []string) {
	u.t.Helper()
	for name, content := range snapshot(u.t, u.State) {
		if strings.Contains(name, text) || strings.Contains(content, text) {
			names = append(names, name)
		}
	}
	return names
}

// withGit returns the flags that mount this machine's git and its libraries.
func withGit(t *testing.T) []string {
	t.Helper()
	git, err := exec.LookPath("git")
	check(t, err)
	libraries, _ := exec.Command("ldd", git).Output() // it fails on a static one
	flags := []string{"--mount", git + ":/usr/bin/git"}
	for _, match := range regexp.MustCompile(`(/\S+) \(0x`).FindAllStringSubmatch(string(libraries), -1) {
		flags = append(flags, "--mount", match[1]+":"+match[1])
	}
	return flags
}

// snapshot is the mode and content of everything in dir.
func snapshot(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		var content []byte
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(name)
		}
		files[strings.TrimPrefix(name, dir)] = fmt.Sprintf("%v %s", info.Mode(), content)
		return err
	}))
	return files
}

// freeze returns a check that dir is still byte for byte what it is now.
func freeze(t *testing.T, dir string) func() {
	t.Helper()
	before := snapshot(t, dir)
	return func() {
		t.Helper()
		for name, content := range snapshot(t, dir) {
			if before[name] != content {
				t.Errorf("%s%s was written", dir, name)
			}
			delete(before, name)
		}
		for name := range before {
			t.Errorf("%s%s was removed", dir, name)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, elements ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(elements...))
	check(t, err)
	return string(data)
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%v\nwant:\n%v", got, want)
	}
}

func holds(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}

func absent(t *testing.T, elements ...string) {
	t.Helper()
	if _, err := os.Lstat(filepath.Join(elements...)); !os.IsNotExist(err) {
		t.Errorf("%s is there (%v)", filepath.Join(elements...), err)
	}
}

// adapter is an adapter whose harness is sh. sandbox continues a flow mapping.
func adapter(id, sandbox string) string {
	return `apiVersion: swarmkit/v1
kind: ExecutorAdapter
metadata: {id: ` + id + `, name: Test, description: Runs its task as a shell script.}
provenance: {authored_by: human, version: 1.0.0}
spec:
  launch:
    command: [sh, -c, 'finish() { echo "{\"type\":\"done\",\"text\":\"$*\"}"; }; eval "$(cat)"']
    stdin: "{task.statement}"
  stream: {format: jsonl}
  sandbox: {kind: container, ` + sandbox + `}
  event_map:
    - when: {type: done}
      emit: [{event: result, with: {status: success, output: $.text}}]
    - when: {type: delta}
      emit: [{event: message, with: {text: $.text, delta: true}}]
`
}
