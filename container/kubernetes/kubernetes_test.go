package kubernetes

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/container"
)

func TestOnlyTheEndpointsKubeconfigIsRead(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(`{"gitVersion": "v1.2.3"}`)) }))
	defer server.Close()
	clusters, contexts := filepath.Join(t.TempDir(), "clusters"), filepath.Join(t.TempDir(), "contexts")
	must(t, os.WriteFile(clusters, []byte("clusters: [{name: c, cluster: {server: "+server.URL+"}}]"), 0o600))
	must(t, os.WriteFile(contexts, []byte("current-context: a\ncontexts: [{name: a, context: {cluster: c, namespace: first}}, {name: b, context: {cluster: c}}]"), 0o600))
	both := clusters + string(filepath.ListSeparator) + contexts
	t.Setenv("KUBECONFIG", both)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")

	for want, endpoint := range map[string]container.Endpoint{
		"first":   {Kubeconfig: both},
		"default": {Kubeconfig: both, Context: "b"},
		"named":   {Kubeconfig: both, Namespace: "named"},
	} {
		r, err := Connect(t.Context(), endpoint)
		if must(t, err); r.namespace != want || r.Info().Version != "1.2.3" || !r.Info().Remote {
			t.Errorf("%+v: namespace %s, %+v", endpoint, r.namespace, r.Info())
		}
		must(t, r.Close())
	}
	for words, endpoint := range map[string]container.Endpoint{
		"no service account":  {},
		"no current context":  {Kubeconfig: clusters + "-absent"},
		`no context "z"`:      {Kubeconfig: both, Context: "z"},
		"cannot be used":      {Kubeconfig: contexts},
		"name of a namespace": {Kubeconfig: both, Namespace: "a/b"},
	} {
		_, err := Connect(t.Context(), endpoint)
		wantError(t, err, container.ErrUnavailable, words)
	}
}

func TestASpecIsCheckedBeforeTheClusterIsAsked(t *testing.T) {
	for words, spoil := range map[string]func(*container.Spec){
		"name of a pod":     func(s *container.Spec) { s.Name = "Paddock_1" },
		"--init-image":      func(s *container.Spec) { s.Pod.InitImage = "" },
		"as root":           func(s *container.Spec) { s.UID = 0 },
		"negative":          func(s *container.Spec) { s.Pod.StorageBytes = -1 },
		"no way to isolate": func(s *container.Spec) { s.Pod.Isolation = "none" },
		`"a:Never"`:         func(s *container.Spec) { s.Pod.Tolerations = []string{"a:Never"} },
		`toleration ""`:     func(s *container.Spec) { s.Pod.Tolerations = []string{""} }, // which would tolerate everything
		"its own mount":     func(s *container.Spec) { s.Mounts = []container.Mount{{Source: "/", Target: "/.paddock-pod/sealed"}} },
	} {
		spec := container.Spec{Name: "paddock-1", Image: "image", Command: []string{"true"}, UID: 1, Pod: container.Pod{InitImage: "init"}}
		spoil(&spec)
		_, err := new(Runtime).Start(t.Context(), spec)
		wantError(t, err, nil, words)
	}
}

// The clientset's scheme would be linked into paddock, and filled at every start.
func TestOnlyTheAPIGroupsInUseAreLinked(t *testing.T) {
	if os.Getenv("PADDOCK_TEST_RUNTIME") != "" {
		t.Skip("a unit test: beside an engine there is no module cache")
	}
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	must(t, err)
	if count := strings.Count(string(out), "\nk8s.io/api/"); count != 3 {
		t.Errorf("%d API groups are linked", count)
	}
}
