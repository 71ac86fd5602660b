package cluster

import (
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// onCluster is a user with a namespace of their own.
func onCluster(t *testing.T) *world.World {
	t.Helper()
	testrig.Cluster(t)
	return world.Parallel(t)
}

func podOf(run *world.Run) string { return "paddock-" + run.ID }

func wantNothingLeft(t *testing.T, w *world.World) {
	t.Helper()
	list := func() string { return w.Namespace.Kubectl("get", "pods,networkpolicies", "--output=name") }
	// A policy goes after its pod, which owns it.
	if !testrig.Await(func() bool { return list() == "" }) {
		t.Errorf("left in the namespace: %s", list())
	}
}
