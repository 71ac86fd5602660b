//go:build !linux

package podman

import oci "github.com/opencontainers/runtime-spec/specs-go"

// Here the service runs in a virtual machine, whose limits and cgroups are out of sight.

func (r *Runtime) rlimits() []oci.POSIXRlimit { return nil }

func watchOOM(int, string) func() bool { return func() bool { return false } }
