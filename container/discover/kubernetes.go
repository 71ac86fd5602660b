package discover

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/paddock-run/paddock/container"
)

// Cluster returns the cluster that kubectl would use in an environment, without contacting it.
// context and namespace may be empty. An error wraps [container.ErrUnavailable].
func Cluster(context, namespace string, getenv func(string) string) (container.Endpoint, error) {
	endpoint := container.Endpoint{Runtime: "kubernetes", Context: context, Namespace: namespace}
	named, usual := getenv("KUBECONFIG"), finder{getenv: getenv}.under("HOME", ".kube/config")
	candidates := []string{usual}
	if named != "" {
		candidates = filepath.SplitList(named)
	}
	var files []string
	for _, file := range candidates {
		if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
			files = append(files, absolute(file))
		}
	}
	var problem string
	switch {
	case len(files) > 0:
		endpoint.Kubeconfig = strings.Join(files, string(filepath.ListSeparator))
		return Pin(endpoint)
	case named != "": // never traded for the cluster that this process is in
		problem = fmt.Sprintf("KUBECONFIG names no file that exists (%s); correct it, or unset it", named)
	case getenv("KUBERNETES_SERVICE_HOST") == "":
		problem = fmt.Sprintf("there is no kubeconfig at %s, and this is not a pod; set KUBECONFIG to your cluster's file", cmp.Or(usual, "~/.kube/config"))
	case context != "":
		problem = fmt.Sprintf("there is no kubeconfig to hold the context %q; set KUBECONFIG, or leave out --kube-context to use this pod's service account", context)
	default:
		return endpoint, nil
	}
	return container.Endpoint{}, fmt.Errorf("%w: %s", container.ErrUnavailable, problem)
}

// Pin fills in the context and the namespace that an endpoint's kubeconfig means now, so that
// a crashed run's pod is found after the user has switched to others. It leaves any other endpoint as it is.
func Pin(endpoint container.Endpoint) (container.Endpoint, error) {
	if endpoint.Kubeconfig == "" {
		return endpoint, nil
	}
	current, namespaces, err := readContexts(filepath.SplitList(endpoint.Kubeconfig))
	endpoint.Context = cmp.Or(endpoint.Context, current)
	namespace, known := namespaces[endpoint.Context]
	choices := strings.Join(slices.Sorted(maps.Keys(namespaces)), ", ")
	switch {
	case err != nil:
	case len(namespaces) == 0:
		err = fmt.Errorf("%s has no context; set KUBECONFIG to your cluster's file", endpoint.Kubeconfig)
	case endpoint.Context == "":
		err = fmt.Errorf("%s has no current context; give --kube-context one of: %.500s", endpoint.Kubeconfig, choices)
	case !known:
		err = fmt.Errorf("%s has no context %q; give --kube-context one of: %.500s", endpoint.Kubeconfig, endpoint.Context, choices)
	}
	if err != nil {
		return container.Endpoint{}, fmt.Errorf("%w: %w", container.ErrUnavailable, err)
	}
	endpoint.Namespace = cmp.Or(endpoint.Namespace, namespace, "default")
	return endpoint, nil
}

// readContexts merges as kubectl does: the first file to set the current context, or to define a context, wins.
func readContexts(files []string) (current string, namespaces map[string]string, err error) {
	namespaces = map[string]string{}
	for _, file := range files {
		var config struct {
			Current  string `yaml:"current-context"`
			Contexts []struct {
				Name    string
				Context struct{ Namespace string }
			}
		}
		if err := load(file, yaml.Unmarshal, &config); err != nil {
			return "", nil, err
		}
		current = cmp.Or(current, config.Current)
		for _, entry := range config.Contexts {
			if _, defined := namespaces[entry.Name]; !defined {
				namespaces[entry.Name] = entry.Context.Namespace
			}
		}
	}
	return current, namespaces, nil
}
