package podman

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path"
	"slices"
	"syscall"

	oci "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/paddock-run/paddock/container/internal/launch"
	"github.com/paddock-run/paddock/internal/fsutil"
)

// defaultMountsError reports mounts that the service added from its own configuration.
type defaultMountsError struct {
	covers []oci.Mount // an empty mount for each
}

func (e *defaultMountsError) Error() string {
	return fmt.Sprintf("Podman adds a mount at %q to every container: take it out of containers.conf or mounts.conf", e.covers[0].Destination)
}

// audit compares a prepared container with what was asked for, before anything has run in it.
func (c *created) audit(ctx context.Context) error {
	var inspected struct {
		State         struct{ Pid int }
		OCIConfigPath string
		OCIRuntime    string
		Mounts        []oci.Mount
	}
	if err := c.call(ctx, http.MethodGet, containerPath(c.id, "/json"), nil, nil, &inspected); err != nil {
		return fmt.Errorf("inspect the container: %w", err)
	}
	c.pid = inspected.State.Pid
	// The API accepts oci_runtime, and then runs the service's own.
	if c.ociRuntime != "" && path.Base(c.ociRuntime) != path.Base(inspected.OCIRuntime) {
		return fmt.Errorf("the Podman service runs containers with %q, not %q: set `runtime` in containers.conf and restart it", inspected.OCIRuntime, c.ociRuntime)
	}

	// The API leaves out what mounts.conf adds. The runtime's own configuration has
	// everything, but only the service's user on the service's machine can read it.
	actual := inspected.Mounts
	sharesFiles := !c.info.Remote && c.volume.Name == ""
	if c.info.Remote {
		inspected.OCIConfigPath = "" // another machine may not name a file of this one
	}
	data, unreadable := os.ReadFile(inspected.OCIConfigPath)
	if unreadable == nil {
		sharesFiles = true // the path has the container's id in it
		var config oci.Spec
		if err := json.Unmarshal(data, &config); err != nil {
			return fmt.Errorf("read the container's configuration: %w", err)
		}
		if config.Linux == nil || config.Linux.Seccomp == nil {
			return launch.ErrNoSeccomp
		}
		actual = append(actual, config.Mounts...)
	}
	// The container's user namespace was chosen by Rootless. Only a rootful service writes that file as root.
	var file syscall.Stat_t
	if unreadable != nil || syscall.Stat(inspected.OCIConfigPath, &file) != nil || (file.Uid != 0) != c.info.Rootless {
		if err := c.checkSecurity(ctx); err != nil {
			return err
		}
	}

	var covers []oci.Mount
	for _, m := range actual {
		if mounted(c.mounts, m.Destination) || mounted(covers, m.Destination) || isStandard(m.Destination) || m.Destination == c.volume.Target {
			continue
		}
		cover := emptyDir(m.Destination)
		if sharesFiles && isFile(m.Source) {
			cover = oci.Mount{Type: "bind", Source: os.DevNull, Destination: m.Destination, Options: []string{"bind", "ro"}}
		}
		covers = append(covers, cover)
	}
	if covers != nil {
		return &defaultMountsError{covers}
	}
	return nil
}

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && !info.IsDir()
}

// isStandard reports whether Podman itself mounts something at target in any container.
func isStandard(target string) bool {
	return slices.Contains([]string{
		"/proc", "/sys", "/sys/fs/cgroup", "/dev", "/dev/pts", "/dev/mqueue",
		"/etc/hostname", "/etc/localtime", "/run/.containerenv", "/var/run/.containerenv",
	}, target) || fsutil.Below(target, "/etc/crypto-policies") || fsutil.Below(target, "/usr/share/crypto-policies") // in FIPS mode
}
