package conformance

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/container"
)

func (s *suite) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command("kubectl", append([]string{"--kubeconfig", s.rig.Kubeconfig, "--namespace", s.namespace}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("kubectl %q: %v\n%s", args, err, &stderr)
	}
	return string(out)
}

type podView struct {
	Metadata struct{ Labels map[string]string }
	Spec     struct {
		Containers, InitContainers []struct{ Name string }
		Volumes                    []struct {
			Name     string
			EmptyDir *struct{}
		}
	}
	Status struct{ Phase string }
}

// findPod returns nil if there is none.
func (s *suite) findPod(t *testing.T, spec container.Spec) (pod *podView) {
	t.Helper()
	if out := s.kubectl(t, "get", "pod", spec.Name, "--ignore-not-found", "--output=json"); out != "" {
		must(t, json.Unmarshal([]byte(out), &pod))
	}
	return pod
}

func (s *suite) clusterTraces(t *testing.T, spec container.Spec) (found []string) {
	t.Helper()
	for name := range strings.FieldsSeq(s.kubectl(t, "get", "pods,networkpolicies,configmaps,secrets", "--output=name")) {
		if strings.Contains(name, spec.Name) {
			found = append(found, name)
		}
	}
	return found
}

// collectPod wants the pod to end by itself. A cluster then keeps it until someone collects it.
func (s *suite) collectPod(t *testing.T, spec container.Spec) {
	t.Helper()
	ended := func() bool {
		pod := s.findPod(t, spec)
		return pod == nil || pod.Status.Phase == "Succeeded" || pod.Status.Phase == "Failed"
	}
	await(ended)
	equal(t, "the pod has ended", ended(), true)
	_, err := s.engine.RemoveContainer(t.Context(), spec.Name)
	must(t, err)
}

// clusterView is engineView for a pod.
func (s *suite) clusterView(t *testing.T, spec container.Spec) {
	pod := s.findPod(t, spec)
	if pod == nil {
		t.Fatalf("no pod is called %s", spec.Name)
	}
	equal(t, "label", pod.Metadata.Labels[Label], spec.Name)
	for _, volume := range pod.Spec.Volumes {
		if volume.EmptyDir == nil { // a service account's token would be one
			t.Errorf("the volume %s comes from outside the pod", volume.Name)
		}
	}
	for _, c := range append(pod.Spec.InitContainers, pod.Spec.Containers...) {
		equal(t, "the node's log of "+c.Name, s.kubectl(t, "logs", spec.Name, c.Name), "")
	}
}
