package main

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/paddock-run/paddock/internal/testrig"
)

// TestScripts runs testdata/*.txtar. In them, `paddock STATUS ARGS...` wants that exit status.
// $PADDOCK is the program, to run in the background.
func TestScripts(t *testing.T) {
	program := testrig.Binary(t, "paddock")
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			absent := "unix://" + filepath.Join(env.WorkDir, "absent.sock")
			env.Vars = append(env.Vars, "DOCKER_HOST="+absent, "CONTAINER_HOST="+absent, "GIT_CONFIG_NOSYSTEM=1", "PADDOCK="+program,
				"PADDOCK_HOME="+filepath.Join(env.WorkDir, "state"), "TMPDIR="+testrig.TempDir(t))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"paddock": func(ts *testscript.TestScript, _ bool, args []string) {
				status, err := 0, ts.Exec(program, args[1:]...)
				if exit, ok := errors.AsType[*exec.ExitError](err); ok {
					status, err = exit.ExitCode(), nil
				}
				ts.Check(err)
				if strconv.Itoa(status) != args[0] {
					ts.Fatalf("exit status %d, want %s", status, args[0])
				}
			},
		},
	})
}
