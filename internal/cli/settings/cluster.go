package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"
	"go.yaml.in/yaml/v3"

	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/request"
)

const (
	runtimeCluster  = "kubernetes"
	keyNodeSelector = "node_selector"
)

// A ClusterOption is a key under `kubernetes`, and its flag.
type ClusterOption struct {
	Flag, Usage string
	// Set checks a value and puts it in a request.
	Set func(*request.Kubernetes, string) error

	key   string
	list  bool
	spell func(request.Kubernetes) string // a value that is not in a list, canonically; empty if it is not set
	// harmless says that a repository may set it: it has no say in where code and logins go, or in what holds them.
	harmless bool
}

// ClusterOptions are in the order of the help.
var ClusterOptions = []ClusterOption{
	single("context", "kube-context", "use the kubeconfig's context `NAME` (default: the current one)",
		parseContext, asIs, func(k *request.Kubernetes) *string { return &k.Context }),
	single("namespace", "namespace", "make the pod in the namespace `NAME` (default: the context's)",
		parseNamespace, asIs, func(k *request.Kubernetes) *string { return &k.Namespace }),
	single("runtime_class", "runtime-class", "give the pod the runtime class `NAME`, such as gvisor",
		parseObjectName, asIs, func(k *request.Kubernetes) *string { return &k.RuntimeClass }),
	{key: keyNodeSelector, Flag: "node-selector", Usage: "put the pod only on a node with the label `KEY=VALUE`", Set: selectNodes},
	repeated("tolerations", "toleration", "let the pod on a node with the taint `KEY[=VALUE][:EFFECT]`",
		parseToleration, func(k *request.Kubernetes) *[]string { return &k.Tolerations }),
	repeated("pull_secrets", "pull-secret", "pull the pod's images with the namespace's secret `NAME`",
		parseObjectName, func(k *request.Kubernetes) *[]string { return &k.PullSecrets }),
	harmless(single("pod_storage", "pod-storage", "limit the pod's ephemeral storage to `SIZE` (default: 10g more than --disk)",
		sizeWithUnit, exactSize, func(k *request.Kubernetes) *int64 { return &k.StorageBytes })),
	single("init_image", "init-image", "take the pod's paddock-init from the image `REF` (default: the one in --registry)",
		parseImage, asIs, func(k *request.Kubernetes) *string { return &k.InitImage }),
	single("isolation", "isolation", "cut the pod off by `WAY`: interface or policy (default: the first that the namespace admits)",
		oneOf(container.IsolateInterface, container.IsolatePolicy), asIs, func(k *request.Kubernetes) *string { return &k.Isolation }),
	harmless(single("schedule_timeout", "schedule-timeout", "give up on a pod that no node has taken after `DURATION` (default 2m)",
		ParseDuration, func(d request.Duration) string { return time.Duration(d).String() },
		func(k *request.Kubernetes) *request.Duration { return &k.ScheduleTimeout })),
}

func single[T comparable](key, flag, usage string, parse func(string) (T, error), format func(T) string, field func(*request.Kubernetes) *T) ClusterOption {
	return ClusterOption{
		key: key, Flag: flag, Usage: usage,
		Set: func(k *request.Kubernetes, text string) (err error) {
			*field(k), err = parse(text)
			return err
		},
		spell: func(k request.Kubernetes) string {
			if value := *field(&k); value != *new(T) {
				return format(value)
			}
			return ""
		},
	}
}

func repeated(key, flag, usage string, parse func(string) (string, error), field func(*request.Kubernetes) *[]string) ClusterOption {
	return ClusterOption{key: key, Flag: flag, Usage: usage, list: true, Set: func(k *request.Kubernetes, text string) error {
		value, err := parse(text)
		if err == nil && !slices.Contains(*field(k), value) {
			*field(k) = append(*field(k), value)
		}
		return err
	}}
}

func harmless(o ClusterOption) ClusterOption {
	o.harmless = true
	return o
}

func asIs(text string) string { return text }

// exactSize is short where that loses nothing, since the spelling is what gets approved and applied.
func exactSize(bytes int64) string {
	short := units.BytesSize(float64(bytes))
	if back, _ := ParseSize(short); back == bytes {
		return short
	}
	return fmt.Sprint(bytes)
}

func selectNodes(k *request.Kubernetes, pair string) error {
	key, value, ok := strings.Cut(pair, "=")
	if !ok || !labelKey.MatchString(key) || !labelValue.MatchString(value) {
		return errors.New("give one label and its value, such as kubernetes.io/arch=amd64")
	}
	if k.NodeSelector == nil {
		k.NodeSelector = map[string]string{}
	}
	k.NodeSelector[key] = value
	return nil
}

func findClusterOption(key string) (found ClusterOption, known []string) {
	for _, o := range ClusterOptions {
		if known = append(known, o.key); o.key == key || o.Flag == strings.ReplaceAll(key, "_", "-") {
			found = o
		}
	}
	return found, known
}

func (p *parser) cluster(n *yaml.Node) {
	for name, value := range p.mapping(n, keyKubernetes) {
		s := Setting{Key: keyKubernetes, Name: name.Value}
		o, known := findClusterOption(s.Name)
		switch {
		case o.key == "":
			p.failf(name, s.Label(), "unknown key: %s", adapters.Choices(s.Name, known))
		case o.key != s.Name:
			p.failf(name, s.Label(), "unknown key: did you mean %q?", o.key)
		case p.file.InRepo && !o.harmless:
			p.failf(name, s.Label(), notForRepo)
		case o.list:
			p.addEach(s, value, o.read)
		case o.key == keyNodeSelector:
			for label, text := range p.mapping(value, s.Label()) {
				p.add(s, text, func(s *Setting) error {
					s.Value = label.Value + "=" + s.Value
					return o.read(s)
				})
			}
		default:
			p.add(s, value, o.read)
		}
	}
}

func (o ClusterOption) read(s *Setting) error {
	var alone request.Kubernetes
	if err := o.Set(&alone, s.Value); err != nil {
		return notAllowed(s.Value, err)
	}
	if o.spell != nil {
		s.Value, s.amount = o.spell(alone), float64(alone.StorageBytes) // the one limit among them
	}
	return nil
}

// entry tells apart the values of a key under `kubernetes` that do not replace each other.
func (s Setting) entry() string {
	if o, _ := findClusterOption(s.Name); o.spell != nil {
		return ""
	}
	if s.Name == keyNodeSelector {
		label, _, _ := strings.Cut(s.Value, "=")
		return label
	}
	return s.Value
}

// applyCluster comes after the runtime is settled, as Merge orders them.
func (a *applier) applyCluster(s Setting) bool {
	k := &a.req.Kubernetes
	o, _ := findClusterOption(s.Name)
	_, selected := k.NodeSelector[s.entry()]
	if a.req.Runtime != runtimeCluster || o.spell != nil && o.spell(*k) != "" || o.key == keyNodeSelector && selected {
		return false
	}
	if own := a.user.tighter(s); own != nil {
		a.notef("%s raises %s to %s, from your %s", s.Source(), s.Name, s.Value, own.Value)
	}
	return o.Set(k, s.Value) == nil
}

func (s Setting) choosesCluster() bool { return s.Key == keyRuntime && s.Value == runtimeCluster }
