package conformance

import (
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/container"
)

const memoryLimit = 64 << 20

// cgroup reads the first word of a file that the two cgroup versions name differently. It is "" if absent.
func (s *suite) cgroup(t *testing.T, in inside, v1, v2 string) string {
	name := v2
	if s.cgroupVersion(t, in) == 1 {
		name = v1
	}
	text, _ := in.try(t, "read", "/sys/fs/cgroup/"+name)
	word, _, _ := strings.Cut(strings.TrimSpace(text), " ")
	return word
}

// cgroupVersion asks the container where there is no one answer for the engine.
func (s *suite) cgroupVersion(t *testing.T, in inside) int {
	if !s.onCluster() {
		return s.engine.Info().CgroupVersion
	}
	if _, failure := in.try(t, "read", "/sys/fs/cgroup/cgroup.controllers"); failure != "" {
		return 1
	}
	return 2
}

// startLimited starts a container with limits, which must work on any engine. It
// then skips the test if a rootless engine could not apply them.
func (s *suite) startLimited(t *testing.T, limits container.Limits) inside {
	spec := s.spec("serve")
	spec.Limits = limits
	in := enter(s.start(t, spec))
	memory := s.cgroup(t, in, "memory/memory.limit_in_bytes", "memory.max")
	if s.rig.Rootless && memory != fmt.Sprint(memoryLimit) {
		t.Skip("this rootless engine has no cgroup to apply limits to")
	}
	equal(t, "memory", memory, fmt.Sprint(memoryLimit))
	return in
}

func (s *suite) limits(t *testing.T) {
	in := s.startLimited(t, container.Limits{CPUs: 0.5, MemoryBytes: memoryLimit, Pids: 77})
	if !s.onCluster() { // a pod cannot set one
		equal(t, "pids", s.cgroup(t, in, "pids/pids.max", "pids.max"), "77")
	}
	if swap := s.cgroup(t, in, "memory/memory.memsw.limit_in_bytes", "memory.swap.max"); swap != "" { // absent without swap accounting
		equal(t, "swap", swap, map[int]string{1: fmt.Sprint(memoryLimit), 2: "0"}[s.cgroupVersion(t, in)])
	}
	quota := s.cgroup(t, in, "cpu/cpu.cfs_quota_us", "cpu.max")
	if s.rig.Rootless && quota == "" {
		t.Skip("the cpu controller is not delegated")
	}
	equal(t, "cpu quota", quota, "50000")

	if s.onCluster() { // where a pod that asks for too many is unschedulable
		return
	}
	in = s.startLimited(t, container.Limits{CPUs: 10_000, MemoryBytes: memoryLimit})
	equal(t, "quota for too many cpus", s.cgroup(t, in, "cpu/cpu.cfs_quota_us", "cpu.max"), fmt.Sprint(runtime.NumCPU()*100_000))
}

func (s *suite) oom(t *testing.T) {
	spec := s.spec("hog")
	spec.Limits.MemoryBytes = memoryLimit
	s.startLimited(t, spec.Limits)
	c := s.start(t, spec)
	_, err := io.Copy(io.Discard, c.Stream())
	must(t, err)
	equal(t, "exit", wait(t, c), container.Exit{Code: 137, OOM: true})
}
