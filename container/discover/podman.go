package discover

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"

	"github.com/BurntSushi/toml"

	"github.com/paddock-run/paddock/container"
)

func (f finder) namedPodman() ([]container.Endpoint, error) {
	if name := f.getenv("CONTAINER_CONNECTION"); name != "" {
		config, err := f.podmanConfig()
		if err != nil {
			return nil, err
		}
		return config.connection(name)
	}
	if host := f.getenv("CONTAINER_HOST"); host != "" {
		return []container.Endpoint{{Runtime: "podman", Host: host, SSHIdentity: f.under("CONTAINER_SSHKEY", "")}}, nil
	}
	return nil, nil
}

func (f finder) usualPodman() ([]container.Endpoint, error) {
	config, err := f.podmanConfig()
	if err != nil {
		return nil, err
	}
	// Where podman can run containers itself, it ignores the default connection unless told to be remote.
	_, noBinary := f.lookPath("podman")
	if config.Default != "" && (config.Remote || !f.linux || noBinary != nil) {
		return config.connection(config.Default)
	}
	// A user's podman is rootless, and never reaches for root's service.
	dir := f.userRuntimeDir()
	if f.uid == 0 {
		dir = filepath.Join(f.root, "run")
	}
	candidates := sockets("podman", filepath.Join(dir, "podman/podman.sock"))
	if f.linux {
		candidates = append(candidates, container.Endpoint{Runtime: "podman", Binary: "podman"})
	}
	return candidates, nil
}

// podmanConfig is the [engine] table of containers.conf.
type podmanConfig struct {
	Remote      bool                        `toml:"remote"`
	Default     string                      `toml:"active_service"`
	Connections map[string]podmanConnection `toml:"service_destinations"`
}

type podmanConnection struct {
	URI       string `toml:"uri"`
	Identity  string `toml:"identity"`
	IsMachine bool   `toml:"is_machine"`
	TLSCA     string `toml:"tls_ca"`
	TLSCert   string `toml:"tls_cert"`
	TLSKey    string `toml:"tls_key"`
}

func (c podmanConfig) connection(name string) ([]container.Endpoint, error) {
	to, ok := c.Connections[name]
	if !ok {
		return nil, fmt.Errorf("there is no Podman connection %q; choose one from `podman system connection list`", name)
	}
	return []container.Endpoint{{
		Runtime: "podman", Host: to.URI, SSHIdentity: to.Identity, Machine: to.IsMachine,
		TLSCAFile: to.TLSCA, TLSCertFile: to.TLSCert, TLSKeyFile: to.TLSKey,
	}}, nil
}

// podmanConfig reads each containers.conf over the last, and then podman-connections.json.
func (f finder) podmanConfig() (podmanConfig, error) {
	userFile := func(name string) string {
		return cmp.Or(f.under("XDG_CONFIG_HOME", "containers/"+name), f.under("HOME", ".config/containers/"+name))
	}
	files := []string{f.getenv("CONTAINERS_CONF")}
	if files[0] == "" {
		files[0] = filepath.Join(f.root, "usr/share/containers/containers.conf")
		for _, file := range []string{filepath.Join(f.root, "etc/containers/containers.conf"), userFile("containers.conf")} {
			if file != "" {
				dropIns, _ := filepath.Glob(file + ".d/*.conf") // none, if the path is no pattern
				files = append(append(files, file), dropIns...)
			}
		}
	}
	conf := struct{ Engine podmanConfig }{podmanConfig{Connections: map[string]podmanConnection{}}}
	for _, file := range append(files, f.getenv("CONTAINERS_CONF_OVERRIDE")) {
		if err := load(file, toml.Unmarshal, &conf); err != nil {
			return podmanConfig{}, err
		}
	}
	var saved struct{ Connection podmanConfig }
	err := load(cmp.Or(f.getenv("PODMAN_CONNECTIONS_CONF"), userFile("podman-connections.json")), json.Unmarshal, &saved)
	conf.Engine.Default = cmp.Or(saved.Connection.Default, conf.Engine.Default)
	maps.Copy(conf.Engine.Connections, saved.Connection.Connections)
	return conf.Engine, err
}
