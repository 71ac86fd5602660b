package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

func TestDemo(t *testing.T) {
	w := world.New(t)
	demo := exec.Command(testrig.Binary(t, "demo"))
	demo.Env = w.Command().Env
	out, err := demo.CombinedOutput()
	for _, want := range []string{"Welcome to docs.test", "+Edited inside the sandbox."} {
		if err != nil || !strings.Contains(string(out), want) {
			t.Fatalf("want %q: %v\n%s", want, err, out)
		}
	}
	if strings.Contains(string(out), "Welcome to tracker.test") {
		t.Errorf("the host that is not allowed was reached:\n%s", out)
	}
}
