package discover

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/container"
)

func TestCluster(t *testing.T) {
	root := t.TempDir()
	t.Chdir(root)
	type m = map[string]string
	for name, content := range (m{
		".kube/config": "current-context: home\ncontexts: [{name: home, context: {cluster: c}}]",
		"a":            "\ufeffcurrent-context: \"\"\r\ncontexts:\r\n- name: one\r\n  context: {namespace: from-a}\r\n",
		"b":            "{\n\t\"current-context\": \"one\",\n\t\"contexts\": [{\"name\": \"one\", \"context\": {\"namespace\": \"from-b\"}}, {\"name\": \"two\"}]\n}",
		"broken":       "contexts: [",
		"empty":        "",
	}) {
		must(t, os.MkdirAll(filepath.Dir(name), 0o700))
		must(t, os.WriteFile(name, []byte(content), 0o600))
	}
	const pod = "KUBERNETES_SERVICE_HOST"
	for name, c := range map[string]struct {
		context, namespace string
		env                m
		want, fails        string // want is the files, the context and the namespace, with @ for the root
	}{
		"the usual file, before the pod's account": {env: m{"HOME": root, pod: "x"}, want: "@/.kube/config home default"},
		"the first to say a thing wins":            {env: m{"HOME": root, "KUBECONFIG": "a::gone:b:.kube/config"}, want: "@/a:@/b:@/.kube/config one from-a"},
		"both given":                               {context: "two", namespace: "n", env: m{"KUBECONFIG": "b"}, want: "@/b two n"},
		"in a pod":                                 {namespace: "n", env: m{pod: "x"}, want: "  n"},
		"a context in a pod":                       {context: "two", env: m{pod: "x"}, fails: "leave out --kube-context"},
		"KUBECONFIG is not traded":                 {env: m{"HOME": root, "KUBECONFIG": "gone", pod: "x"}, fails: "names no file that exists"},
		"nothing":                                  {fails: "set KUBECONFIG"},
		"no context":                               {env: m{"KUBECONFIG": "empty"}, fails: "has no context;"},
		"no current context":                       {env: m{"KUBECONFIG": "a"}, fails: "no current context; give --kube-context one of: one"},
		"an unknown context":                       {context: "tow", env: m{"KUBECONFIG": "b"}, fails: "one of: one, two"},
		"a broken file":                            {env: m{"KUBECONFIG": "broken:b"}, fails: "broken: yaml"},
	} {
		got, err := Cluster(c.context, c.namespace, func(name string) string { return c.env[name] })
		if c.fails != "" {
			if !errors.Is(err, container.ErrUnavailable) || !strings.Contains(err.Error(), c.fails) {
				t.Errorf("%s: got %v, want an error with %q", name, err, c.fails)
			}
		} else if err != nil || got.Runtime != "kubernetes" || got.Kubeconfig+" "+got.Context+" "+got.Namespace != strings.ReplaceAll(c.want, "@", root) {
			t.Errorf("%s: got %+v, %v; want %s", name, got, err, c.want)
		}
	}

	env := m{"HOME": root, "KUBECONFIG": "b", pod: "x"}
	if got, err := (finder{getenv: func(name string) string { return env[name] }, root: root, uid: 7, linux: true}).find(""); err == nil {
		t.Errorf("%+v was chosen unasked", got)
	}
}
