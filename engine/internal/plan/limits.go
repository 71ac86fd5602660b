package plan

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/paddock-run/paddock/container"
)

const (
	defaultMemoryBytes = 4 << 30
	defaultPids        = 4096
	// Init shares the cgroup, and below these it cannot start beside anything.
	minMemoryBytes = 32 << 20
	minPids        = 32
	minCPUs        = 0.01
)

func (d *draft) planLimits() error {
	resources := d.task.Adapter.Spec.Sandbox.Resources
	d.sandbox.Declared = container.Limits{
		CPUs:        cmp.Or(d.req.CPUs, resources.CPUs),
		MemoryBytes: cmp.Or(d.req.MemoryBytes, resources.MemoryBytes),
		Pids:        cmp.Or(d.req.Pids, resources.Pids),
	}
	switch l := d.sandbox.Declared; {
	case l.MemoryBytes != 0 && l.MemoryBytes < minMemoryBytes:
		return fmt.Errorf("a memory limit of %d bytes is below the least, 32m: give it a unit, as in 512m or 2g", l.MemoryBytes)
	case l.Pids != 0 && l.Pids < minPids:
		return fmt.Errorf("a pids limit of %d is below the least, %d: it counts threads, init's among them", l.Pids, minPids)
	case l.CPUs != 0 && l.CPUs < minCPUs:
		return fmt.Errorf("a cpu limit of %v is below the least, %v", l.CPUs, minCPUs)
	case d.sandbox.OnHost && l != (container.Limits{}) && !d.req.AllowUnenforcedLimits:
		return errors.New("cpu, memory and pids limits need a container: leave out --runtime host, or add --allow-unenforced-limits")
	}
	return nil
}

// Limits are the declared ones, and paddock's defaults for the rest.
func (s *Sandbox) Limits() container.Limits {
	return container.Limits{
		CPUs:        s.Declared.CPUs,
		MemoryBytes: cmp.Or(s.Declared.MemoryBytes, defaultMemoryBytes),
		Pids:        cmp.Or(s.Declared.Pids, defaultPids),
	}
}
