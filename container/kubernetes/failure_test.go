package kubernetes

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/internal/testrig"
)

func TestUnschedulable(t *testing.T) {
	r := newRig(t)
	spec := r.spec("cat")
	spec.Pod.NodeSelector, spec.Pod.ScheduleTimeout = map[string]string{"pool": "absent"}, 5*time.Second
	var heard string
	spec.Report = func(detail string) { heard += detail }
	r.refused(spec, container.ErrUnschedulable, "selector", "--schedule-timeout")
	if !strings.Contains(heard, "waiting for a node: 0/1 nodes") {
		t.Errorf("reported %q", heard)
	}
}

func TestQuota(t *testing.T) {
	r := newRig(t)
	r.Apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: all}, spec: {hard: {
		limits.cpu: 3, limits.memory: 5Gi, limits.ephemeral-storage: 11Gi, requests.cpu: 1, requests.memory: 1Gi, requests.ephemeral-storage: 2Gi}}}`)
	r.eventually("the quota is counted", func() bool { return r.Kubectl("get", "quota", "all", "-o", "jsonpath={.status.used}") != "" })
	spec := r.spec("cat")
	spec.Limits.MemoryBytes = 6 << 30
	r.refused(spec, container.ErrQuota, "limits.memory")
	echoes(t, r.start(r.spec("cat")), "within the quota")
}

func TestImagesThatCannotBeUsed(t *testing.T) {
	r := newRig(t)
	absent := testrig.ClusterRegistry(t) + "/absent:1"
	spec := r.spec("cat")
	spec.Image = absent
	r.refused(spec, container.ErrPull, absent, "paddock adapters build --push", "--pull-secret")
	spec = r.spec("cat")
	spec.Pod.InitImage = absent
	r.refused(spec, container.ErrPull, absent)
	spec = r.spec("cat")
	spec.Pod.InitImage = spec.Image
	r.refused(spec, nil, "the init image "+spec.Image+" does not run")
}

func TestAnAbsentRuntimeClass(t *testing.T) {
	r := newRig(t)
	spec := r.spec("cat")
	spec.OCIRuntime = "absent"
	r.refused(spec, nil, `"absent" not found`, "--runtime-class")
}

func TestTakenAway(t *testing.T) {
	testrig.Cluster(t)
	t.Parallel()
	for name, c := range map[string]struct {
		want   error
		words  string
		before func(*container.Spec)
		after  func(r rig, name string)
	}{
		"deleted": {want: container.ErrDeleted, after: func(r rig, name string) { r.Kubectl("delete", "pod", name, "--wait=false") }},
		"forced":  {want: container.ErrDeleted, after: func(r rig, name string) { r.Kubectl("delete", "pod", name, "--force") }},
		"drained": {want: container.ErrEvicted, words: "EvictionByEvictionAPI", after: func(r rig, name string) {
			body := fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`, name)
			must(r.t, r.do(r.context(), r.pods("POST").Name(name).SubResource("eviction").Body([]byte(body)), nil))
		}},
		"preempted": {want: container.ErrEvicted, words: "PreemptionByScheduler", after: func(r rig, name string) {
			// This pod cannot share a node with the run's, so nobody else's is preempted for it.
			r.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: urgent}, spec: {priorityClassName: system-cluster-critical,
				terminationGracePeriodSeconds: 0, containers: [{name: urgent, image: %q}], affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
				[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {%s: %q}}}]}}}}`, testrig.BusyboxImage(r.t), labelID, r.pod(name).Labels[labelID]))
		}},
		"storage": {want: container.ErrEvicted, words: "32Mi", before: func(spec *container.Spec) {
			spec.Command[2], spec.Pod.StorageBytes = "head -c 50000000 /dev/zero >/data/file; cat", 32<<20
			spec.Mounts = []container.Mount{{Source: t.TempDir(), Target: "/data"}}
		}},
		"lifetime": {want: container.ErrEvicted, words: "deadline", after: func(r rig, name string) {
			r.Kubectl("patch", "pod", name, "--patch", `{"spec": {"activeDeadlineSeconds": 1}}`)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			spec := r.spec("cat")
			if c.before != nil {
				c.before(&spec)
			}
			box := r.start(spec)
			if c.after != nil {
				c.after(r, spec.Name)
			}
			_, _ = box.Stream().Read(make([]byte, 1))
			ended := time.Now()
			wantError(t, r.wait(box).Taken, c.want, c.words)
			t.Log("known", time.Since(ended), "after the stream ended")
			must(t, box.Remove(r.context()))
			if r.pod(spec.Name) != nil {
				t.Error("the pod was left")
			}
		})
	}
}

func TestAWebhookThatWeakensThePodIsRefused(t *testing.T) {
	r := newRig(t)
	var patch atomic.Value
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var review struct{ Request struct{ UID string } }
		_ = json.NewDecoder(request.Body).Decode(&review)
		fmt.Fprintf(w, `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": {"uid": %q, "allowed": true, "patchType": "JSONPatch", "patch": %q}}`,
			review.Request.UID, base64.StdEncoding.EncodeToString([]byte(patch.Load().(string))))
	}))
	defer server.Close()
	add := func(path, value string) {
		patch.Store(`[{"op": "add", "path": "` + path + `", "value": ` + value + `}]`)
	}
	add("/metadata/labels/seen", `"yes"`)
	authority := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	r.Apply(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: %s}, webhooks: [{
		name: test.paddock.run, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: %q, caBundle: %s},
		namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}},
		rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}]}`, r.Name, server.URL, authority))
	defer r.Kubectl("delete", "mutatingwebhookconfiguration", r.Name)

	// No node has this label, so none of these pods runs.
	spec := r.spec("cat")
	spec.Pod.NodeSelector, spec.Pod.ScheduleTimeout = map[string]string{"pool": "absent"}, time.Second
	r.eventually("the webhook is called, and a label is let through", func() bool {
		p, err := r.create(r.context(), r.runPod(spec, false), true)
		must(t, err)
		return p.Labels["seen"] == "yes"
	})
	for words, change := range map[string][2]string{
		`the container "mesh"`:  {"/spec/containers/-", `{"name": "mesh", "image": "mesh"}`},
		`the container "first"`: {"/spec/initContainers/0", `{"name": "first", "image": "mesh"}`},
		`the volume "token"`:    {"/spec/volumes/-", `{"name": "token", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}`},
		"namespace of the node": {"/spec/hostPID", "true"},
		"share their processes": {"/spec/shareProcessNamespace", "true"},
		"restart policy":        {"/spec/restartPolicy", `"Always"`},
		"the label":             {"/metadata/labels/" + labelID, `"other"`},
		"security context":      {"/spec/containers/0/securityContext/readOnlyRootFilesystem", "false"},
		"command":               {"/spec/initContainers/0/command", `["true"]`},
		"mounts":                {"/spec/containers/0/volumeMounts/-", `{"name": "stage", "mountPath": "/all"}`},
		"environment":           {"/spec/containers/0/envFrom", `[{"secretRef": {"name": "keys"}}]`},
	} {
		add(change[0], change[1])
		r.refused(spec, nil, words, "webhook")
	}
}
