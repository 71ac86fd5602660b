package engine

import (
	"testing"

	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func TestClusterSettingsAreNotDroppedQuietly(t *testing.T) {
	u := newRig(t, "")
	for _, c := range []struct{ runtime, settings, want string }{
		{"", `"runtime_class": "gvisor"`, "without kubernetes.runtime_class:"},
		{"docker", `"runtime_class": "gvisor"`, "without kubernetes.runtime_class:"},
		{"host", `"runtime_class": "gvisor"`, "without kubernetes.runtime_class:"},
		{"", `"namespace": "agents", "isolation": "policy", "node_selector": {"pool": "untrusted"}`, "without kubernetes.isolation, kubernetes.namespace, kubernetes.node_selector:"},
		{"", `"pull_secrets": ["team"]`, ""},
	} {
		run := u.run("finish done", with(`"runtime": %q, "kubernetes": {%s}`, c.runtime, c.settings))
		assert.Contains(t, run.String(), c.want)
		assert.Equal(t, run.warned("not on a cluster"), c.want != "", "warned")
	}
}
