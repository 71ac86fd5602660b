package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/link"
)

const (
	defaultMemoryBytes = 4 << 30
	defaultPids        = 4096
	// Init shares the cgroup, and below these it cannot start beside anything.
	minMemoryBytes = 32 << 20
	minPids        = 32
	minCPUs        = 0.01
	// maxShmBytes is the engines' own default. /dev/shm is memory that no OOM kill frees.
	maxShmBytes = 64 << 20
)

func (p *plan) planLimits() error {
	resources := p.adapter.Spec.Sandbox.Resources
	p.declared = container.Limits{
		CPUs:        cmp.Or(p.CPUs, resources.CPUs),
		MemoryBytes: cmp.Or(p.MemoryBytes, resources.MemoryBytes),
		Pids:        cmp.Or(p.Pids, resources.Pids),
	}
	switch d := p.declared; {
	case d.MemoryBytes != 0 && d.MemoryBytes < minMemoryBytes:
		return fmt.Errorf("a memory limit of %d bytes is below the least, 32m: give it a unit, as in 512m or 2g", d.MemoryBytes)
	case d.Pids != 0 && d.Pids < minPids:
		return fmt.Errorf("a pids limit of %d is below the least, %d: it counts threads, init's among them", d.Pids, minPids)
	case d.CPUs != 0 && d.CPUs < minCPUs:
		return fmt.Errorf("a cpu limit of %v is below the least, %v", d.CPUs, minCPUs)
	case p.onHost() && d != (container.Limits{}) && !p.AllowUnenforcedLimits:
		return errors.New("cpu, memory and pids limits need a container: leave out --runtime host, or add --allow-unenforced-limits")
	}
	return nil
}

// limits are the declared ones, and paddock's defaults for the rest.
func (p *plan) limits() container.Limits {
	return container.Limits{
		CPUs:        p.declared.CPUs,
		MemoryBytes: cmp.Or(p.declared.MemoryBytes, defaultMemoryBytes),
		Pids:        cmp.Or(p.declared.Pids, defaultPids),
	}
}

// judgeLimits compares what was asked for with what init read. A tighter value also holds the limit.
func (p *plan) judgeLimits(read link.Limits, engine container.Info) (limits *event.Limits, warning string, err error) {
	var declared, defaults []string
	judge := func(name string, want, got float64, isDeclared bool) *event.Limit {
		if want == 0 {
			return nil
		}
		// The kernel counts CPU time in whole microseconds of a period.
		limit := &event.Limit{Value: want, Declared: isDeclared, Enforced: got > 0 && got <= want+1e-4}
		if !limit.Enforced && isDeclared {
			declared = append(declared, name)
		} else if !limit.Enforced {
			defaults = append(defaults, name)
		}
		return limit
	}
	want := p.limits()
	onlySwapIsOpen := read.CanSwap && read.MemoryBytes > 0 && read.MemoryBytes <= want.MemoryBytes
	if read.CanSwap {
		read.MemoryBytes = 0
	}
	limits = &event.Limits{
		CPUs:   judge("cpu", want.CPUs, read.CPUs, true),
		Memory: judge("memory", float64(want.MemoryBytes), float64(read.MemoryBytes), p.declared.MemoryBytes != 0),
		Pids:   judge("pids", float64(want.Pids), float64(read.Pids), p.declared.Pids != 0),
	}
	missing, fix := slices.Concat(declared, defaults), limitsFix(engine)
	if engine.Name == runtimeKubernetes && slices.Equal(missing, []string{"pids"}) {
		fix = podPidsFix
	} else if onlySwapIsOpen && len(missing) == 1 {
		fix = swapFix
	} else if onlySwapIsOpen {
		fix += ". " + swapFix
	}
	if len(declared) > 0 && !p.AllowUnenforcedLimits {
		return limits, "", fmt.Errorf("the kernel applied no %s limit. %s. --allow-unenforced-limits runs without it", strings.Join(declared, " or "), fix)
	}
	if len(missing) > 0 {
		warning = fmt.Sprintf("this run has no %s limit. %s", strings.Join(missing, " or "), fix)
	}
	return limits, warning, nil
}

const podPidsFix = "A pod cannot set a pids limit: set podPidsLimit on the kubelet, which applies it to every pod where paddock cannot see it"

const swapFix = "The kernel does not count swap, so the harness could swap past the memory limit: boot with swapaccount=1, or turn swap off"

func limitsFix(engine container.Info) string {
	switch {
	case engine.Name == runtimeKubernetes:
		return "Check that the node and the runtime class apply a pod's limits and show its cgroup. " + podPidsFix
	case engine.Rootless && engine.CgroupVersion == 1:
		return "A rootless engine cannot set limits on cgroup v1: boot with systemd.unified_cgroup_hierarchy=1 for cgroup v2, or use a rootful engine"
	case engine.Rootless:
		return "A rootless engine needs the controllers delegated: put `Delegate=cpu memory pids` under [Service] in /etc/systemd/system/user@.service.d/delegate.conf, and log in again"
	}
	return "Check that the kernel has those cgroup controllers and that the OCI runtime shows them: `" + engine.Name + " info` lists what is missing"
}
