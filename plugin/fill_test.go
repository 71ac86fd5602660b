package plugin

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/request"
)

func TestAClustersContextIsPinned(t *testing.T) {
	file := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(file, []byte("current-context: a\ncontexts: [{name: a, context: {namespace: of-a}}, {name: b}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECONFIG", file)
	for want, req := range map[[2]string]Request{
		{"a", "of-a"}:    {Runtime: "kubernetes"},
		{"b", "n"}:       {Runtime: "kubernetes", Kubernetes: Kubernetes{Context: "b", Namespace: "n"}},
		{"b", "default"}: {Caller: request.Caller{Engine: container.Endpoint{Runtime: "kubernetes", Kubeconfig: file, Context: "b"}}},
	} {
		got, err := findEngine(&req)
		if err != nil || got != (container.Endpoint{Runtime: "kubernetes", Kubeconfig: file, Context: want[0], Namespace: want[1]}) {
			t.Errorf("got %+v, %v; want %q", got, err, want)
		}
	}
}
