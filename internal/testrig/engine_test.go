package testrig_test

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
)

// verdict notes how a helper ended the test, instead of ending it.
type verdict struct {
	testing.TB
	text string
}

func (v *verdict) Skip(args ...any)  { v.text = "skip: " + fmt.Sprint(args...); runtime.Goexit() }
func (v *verdict) Fatal(args ...any) { v.text = "fail: " + fmt.Sprint(args...); runtime.Goexit() }

func TestNoEngineSkipsUnlessRequired(t *testing.T) {
	t.Setenv("PADDOCK_TEST_RUNTIME", "")
	for require, want := range map[string]string{"": "skip: needs a container engine", "1": "fail: needs a container engine"} {
		t.Setenv("PADDOCK_TEST_REQUIRE", require)
		v := &verdict{TB: t}
		var wg sync.WaitGroup
		wg.Go(func() { testrig.Engine(v) })
		wg.Wait()
		if !strings.HasPrefix(v.text, want) {
			t.Errorf("with PADDOCK_TEST_REQUIRE=%q: %q, want %q", require, v.text, want)
		}
	}
}

func TestPodmanIsRootlessForAnOrdinaryUser(t *testing.T) {
	e := testrig.Engine(t)
	if e.Runtime != "podman" {
		t.Skip("Docker's daemon need not run as its caller")
	}
	if e.Rootless != (os.Getuid() != 0) {
		t.Errorf("Rootless = %v for uid %d", e.Rootless, os.Getuid())
	}
}

func TestBusyboxImageIsInTheEngine(t *testing.T) {
	ref := testrig.BusyboxImage(t)
	body, err := testrig.Engine(t).Get(t.Context(), "/images/"+ref+"/json")
	if err != nil {
		t.Fatal(err)
	}
	var image struct{ Config struct{ Env []string } }
	if err := json.Unmarshal(body, &image); err != nil {
		t.Fatal(err)
	}
	if env := strings.Join(image.Config.Env, " "); !strings.Contains(env, "PATH=") {
		t.Errorf("the environment of %s is %q, want a PATH", ref, env)
	}
}
