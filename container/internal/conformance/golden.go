package conformance

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/paddock-run/paddock/container"
)

// GoldenSpec is the container whose create request each engine keeps in a golden file.
func GoldenSpec() container.Spec {
	return container.Spec{
		Name:    "paddock-example",
		Image:   "sha256:0123",
		Command: []string{"/paddock/init", "argument"},
		Labels:  map[string]string{"example": "label"},
		UID:     1000,
		GID:     1001,
		Mounts: []container.Mount{
			{Source: "/state/workspace", Target: "/workspace", Relabel: true},
			{Source: "/opt/paddock-init", Target: "/paddock/init", ReadOnly: true},
		},
		Limits:   container.Limits{CPUs: 1.5, MemoryBytes: 1 << 30, Pids: 512},
		ShmBytes: 64 << 20,
	}
}

// Golden compares a request with want, the embedded testdata/create.json. UPDATE_GOLDEN=1 rewrites that file.
func Golden(t *testing.T, request any, want string) {
	t.Helper()
	got, err := json.MarshalIndent(request, "", "  ")
	must(t, err)
	got = append(got, '\n')
	if os.Getenv("UPDATE_GOLDEN") == "1" {
		must(t, os.WriteFile("testdata/create.json", got, 0o644))
	} else if string(got) != want {
		t.Errorf("the create request changed; run with UPDATE_GOLDEN=1 and review the diff. Got:\n%s", got)
	}
}
