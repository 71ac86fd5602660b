package settings

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/paddock-run/paddock/engine/request"
)

const onCluster = `
runtime: kubernetes
registry: registry.example/team/
files: shared
kubernetes:
  context: arn:aws:eks:eu-west-1:1:cluster/a
  namespace: agents
  runtime_class: gvisor
  node_selector: {pool: u, example.com/spot: true}
  tolerations: [gpu, "a=b:NoSchedule"]
  pull_secrets: [u]
  pod_storage: 20Gi
  init_image: registry.example/init:1
  isolation: policy
  schedule_timeout: 5m
`

func TestClusterDefaults(t *testing.T) {
	user := parsed(t, false, onCluster)
	req := request.Request{Kubernetes: request.Kubernetes{
		Namespace: "f", NodeSelector: map[string]string{"pool": "f"}, Tolerations: []string{"gpu"}, PullSecrets: []string{"f"},
	}}
	outcome, err := Apply(&req, user, parsed(t, true, "{runtime: docker, kubernetes: {pod_storage: 32212254721}}"), quill())
	check(t, err)
	want := request.Request{Runtime: "kubernetes", Registry: "registry.example/team", Kubernetes: request.Kubernetes{
		Context: "arn:aws:eks:eu-west-1:1:cluster/a", Namespace: "f", RuntimeClass: "gvisor",
		NodeSelector: map[string]string{"pool": "f", "example.com/spot": "true"},
		Tolerations:  []string{"gpu", "a=b:NoSchedule"}, PullSecrets: []string{"f", "u"}, StorageBytes: 30<<30 + 1,
		InitImage: "registry.example/init:1", Isolation: "policy", ScheduleTimeout: request.Duration(5 * time.Minute),
	}}
	if !reflect.DeepEqual(req, want) {
		t.Errorf("got  %+v\nwant %+v", req, want)
	}
	holds(t, strings.Join(outcome.Notes, "\n"), "chooses a cluster: runtime", "raises pod_storage to 32212254721, from your 20GiB")

	req = request.Request{Runtime: "podman"}
	_, err = Apply(&req, user, &File{}, quill())
	check(t, err)
	if want := (request.Request{Runtime: "podman", Files: "shared", Registry: want.Registry}); !reflect.DeepEqual(req, want) {
		t.Errorf("on an engine: got %+v", req)
	}
}

func TestARepositoryCannotSayWhereARunGoes(t *testing.T) {
	var refused []string
	for line := range strings.Lines(fmt.Sprint((&File{Path: "f", InRepo: true}).parse([]byte(onCluster)))) {
		holds(t, line, notForRepo)
		refused = append(refused, strings.TrimPrefix(strings.Split(line, ": ")[1], "kubernetes."))
	}
	const want = "runtime registry files context namespace runtime_class node_selector tolerations pull_secrets init_image isolation"
	if got := strings.Join(refused, " "); got != want {
		t.Errorf("refused %s", got)
	}
	review := parsed(t, true, "kubernetes: {pod_storage: 30g, schedule_timeout: 600s}").Review(parsed(t, false, onCluster))
	holds(t, review.Text, "pod_storage: 30GiB, which RAISES your own 20GiB", "schedule_timeout: 10m0s")
}

func TestClusterMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"namespace: a":                               `write "namespace" below "kubernetes:"`,
		"kubernetes: {kube-context: a}":              `did you mean "context"?`,
		"kubernetes: {toleration: [a]}":              `did you mean "tolerations"?`,
		"kubernetes: {namspace: a}":                  `did you mean "namespace"?`,
		"kubernetes: {namespace: My_Team}":           "lower-case",
		`kubernetes: {context: ""}`:                  "get-contexts",
		"kubernetes: {isolation: none}":              "policy",
		"kubernetes: {pod_storage: 20}":              "that is 20 bytes",
		"kubernetes: {tolerations: ['a:Nochedule']}": `did you mean "NoSchedule"?`,
		"kubernetes: {tolerations: [{key: a}]}":      "expected one value",
		"kubernetes: {tolerations: [':NoExecute']}":  "one taint",
		"kubernetes: {pull_secrets: ['a,b']}":        "one name",
		"kubernetes: {node_selector: {a: 'b,c=d'}}":  "one label",
		"files: copy":                                "copied",
		"registry: team":                             "give a host",
		"registry: https://registry.example":         "no scheme",
	} {
		holds(t, fmt.Sprint((&File{Path: "f"}).parse([]byte(text))), want)
	}
}
