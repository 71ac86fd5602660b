package discover

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock-run/paddock/container"
)

func (f finder) namedDocker() ([]container.Endpoint, error) {
	host := strings.TrimSpace(f.getenv("DOCKER_HOST"))
	if host == "" {
		return f.dockerContext(f.getenv("DOCKER_CONTEXT"))
	}
	if !strings.Contains(host, "://") && !strings.HasPrefix(host, "/") {
		host = "tcp://" + host
	}
	endpoint := container.Endpoint{Runtime: "docker", Host: host}
	if verify := f.getenv("DOCKER_TLS_VERIFY") != ""; verify || f.getenv("DOCKER_TLS") != "" {
		endpoint.TLS, endpoint.TLSSkipVerify = true, !verify
		addCertificates(&endpoint, cmp.Or(f.under("DOCKER_CERT_PATH", ""), f.dockerConfig("")))
	}
	return []container.Endpoint{endpoint}, nil
}

func (f finder) usualDocker() ([]container.Endpoint, error) {
	if f.getenv("DOCKER_CONTEXT") == "" {
		var config struct{ CurrentContext string }
		if err := load(f.dockerConfig("config.json"), json.Unmarshal, &config); err != nil {
			return nil, err
		}
		if current, err := f.dockerContext(config.CurrentContext); current != nil || err != nil {
			return current, err
		}
	}
	return sockets("docker",
		filepath.Join(f.root, "var/run/docker.sock"),
		filepath.Join(f.userRuntimeDir(), "docker.sock"), // rootless
		f.under("HOME", ".docker/run/docker.sock"),       // Docker Desktop
	), nil
}

func (f finder) dockerConfig(path string) string {
	return cmp.Or(f.under("DOCKER_CONFIG", path), f.under("HOME", filepath.Join(".docker", path)))
}

// dockerContext reads Docker's context store, which files a context under the hash of its name.
func (f finder) dockerContext(name string) ([]container.Endpoint, error) {
	if name == "" || name == "default" {
		return nil, nil
	}
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	var meta struct {
		Endpoints struct {
			Docker struct {
				Host          string
				SkipTLSVerify bool
			}
		}
	}
	if err := load(f.dockerConfig("contexts/meta/"+id+"/meta.json"), json.Unmarshal, &meta); err != nil {
		return nil, err
	}
	docker := meta.Endpoints.Docker
	if docker.Host == "" {
		return nil, fmt.Errorf("there is no Docker context %q; choose one from `docker context ls`", name)
	}
	endpoint := container.Endpoint{Runtime: "docker", Host: docker.Host, TLS: docker.SkipTLSVerify, TLSSkipVerify: docker.SkipTLSVerify}
	addCertificates(&endpoint, f.dockerConfig("contexts/tls/"+id+"/docker"))
	return []container.Endpoint{endpoint}, nil
}

func addCertificates(endpoint *container.Endpoint, dir string) {
	present := func(name string) string {
		path := filepath.Join(dir, name)
		if _, err := os.Stat(path); err != nil || dir == "" {
			return ""
		}
		return path
	}
	endpoint.TLSCAFile, endpoint.TLSCertFile, endpoint.TLSKeyFile = present("ca.pem"), present("cert.pem"), present("key.pem")
}
