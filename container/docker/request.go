package docker

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	api "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/container/internal/launch"
	"github.com/paddock-run/paddock/internal/fsutil"
)

// createRequest is everything the daemon is told about a container, given the image's VOLUMEs.
func (r *Runtime) createRequest(spec container.Spec, volumes map[string]struct{}) (api.CreateRequest, error) {
	config := &api.Config{
		Image:    spec.Image,
		Labels:   spec.Labels,
		Hostname: launch.Hostname,

		// The image decides neither what runs, nor as whom, nor where, nor how it stops.
		Entrypoint:  spec.Command,
		User:        fmt.Sprintf("%d:%d", spec.UID, spec.GID),
		WorkingDir:  "/",
		StopSignal:  "SIGKILL",
		Healthcheck: &api.HealthConfig{Test: []string{"NONE"}}, // a second process, of the image's choosing

		AttachStdin:  true,
		AttachStdout: true,
		AttachStderr: true,
		OpenStdin:    true,
		StdinOnce:    true, // stdin ends with our connection, so a killed host leaves nothing running

		NetworkDisabled: true, // skips the daemon's slow network set-up; loopback stays
	}
	host := &api.HostConfig{
		NetworkMode:    "none",                        // no way out but the stream
		CapDrop:        []string{"ALL"},               // even uid 0 cannot mount, chown or open raw sockets
		SecurityOpt:    []string{"no-new-privileges"}, // setuid files and file capabilities grant nothing
		ReadonlyRootfs: true,                          // nothing fills the engine's storage
		IpcMode:        api.IPCModePrivate,            // no memory shared with other containers
		CgroupnsMode:   api.CgroupnsModePrivate,       // the host's cgroup tree stays hidden
		LogConfig:      api.LogConfig{Type: "none"},   // the stream holds secrets, and would land on disk
		AutoRemove:     true,                          // nothing is left when nobody is there to remove it
		RestartPolicy:  api.RestartPolicy{Name: "no"}, // a container runs once
		Init:           new(false),                    // the daemon's init would take PID 1, and could be signalled
		ShmSize:        launch.ShmBytes(spec),         // a full tmpfs is memory that killing cannot free
		Sysctls:        launch.Sysctls(),
		Runtime:        spec.OCIRuntime,
		Resources:      r.resources(spec.Limits),
	}
	if uses(r.daemon, "userns") && !spec.Copy {
		host.UsernsMode = "host" // a remapped uid could not write the caller's files
	}
	if err := r.addMounts(host, spec.Mounts); err != nil {
		return api.CreateRequest{}, err
	}
	var err error
	if !spec.ShowVolumes { // or the daemon fills a volume for each, which goes with the container
		host.Tmpfs, err = coverVolumes(volumes, spec.Mounts)
	}
	return api.CreateRequest{Config: config, HostConfig: host}, err
}

// resources leaves out what the daemon says it cannot apply: the caller reads the cgroup and decides.
func (r *Runtime) resources(limits container.Limits) api.Resources {
	var res api.Resources
	if limits.CPUs > 0 && r.daemon.CPUCfsQuota && r.daemon.CPUCfsPeriod {
		res.CPUPeriod, res.CPUQuota = launch.CPUPeriod, launch.CPUQuota(limits.CPUs, r.daemon.NCPU)
	}
	if limits.MemoryBytes > 0 && r.daemon.MemoryLimit {
		res.Memory = limits.MemoryBytes
		if r.daemon.SwapLimit {
			res.MemorySwap = limits.MemoryBytes // memory and swap together, so no swap
		}
	}
	if limits.Pids > 0 && r.daemon.PidsLimit {
		res.PidsLimit = &limits.Pids
	}
	return res
}

func (r *Runtime) addMounts(host *api.HostConfig, mounts []container.Mount) error {
	for _, m := range mounts {
		target := path.Clean(m.Target)
		if !m.Relabel || !uses(r.daemon, "selinux") {
			host.Mounts = append(host.Mounts, mount.Mount{
				Type: mount.TypeBind, Source: m.Source, Target: target, ReadOnly: m.ReadOnly,
				// File systems mounted below a read-only source would stay writable.
				BindOptions: &mount.BindOptions{NonRecursive: m.ReadOnly},
			})
			continue
		}
		// Only the older, colon-separated form can ask for a label.
		if strings.Contains(m.Source+target, ":") {
			return fmt.Errorf("mount of %q at %q: Docker cannot relabel a path with a colon for SELinux; use a path without one", m.Source, target)
		}
		mode := "rw"
		if m.ReadOnly {
			mode = "ro"
		}
		host.Binds = append(host.Binds, m.Source+":"+target+":"+mode+",Z")
	}
	return nil
}

// coverVolumes puts an empty read-only tmpfs on each VOLUME of the image. Docker
// cannot be told to ignore one, and would make it a writable directory of any size.
func coverVolumes(volumes map[string]struct{}, mounts []container.Mount) (map[string]string, error) {
	covers := map[string]string{}
	for _, volume := range slices.Sorted(maps.Keys(volumes)) {
		volume = path.Clean(volume)
		if slices.ContainsFunc(mounts, func(m container.Mount) bool { return path.Clean(m.Target) == volume }) {
			continue
		}
		if !path.IsAbs(volume) || volume == "/" {
			return nil, fmt.Errorf("the image declares VOLUME %q, which is not a directory below /: build it without that line", volume)
		}
		for _, m := range mounts {
			if fsutil.Below(volume, path.Clean(m.Target)) {
				return nil, fmt.Errorf("the image declares VOLUME %q, which on Docker would hide part of %s: build it without that line, or use Podman", volume, m.Target)
			}
		}
		covers[volume] = "ro,size=4k,mode=755"
	}
	return covers, nil
}
