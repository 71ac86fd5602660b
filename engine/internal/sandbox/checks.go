package sandbox

import (
	"fmt"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/internal/verdict"
	"github.com/paddock-run/paddock/internal/link"
)

// checkInterfaces refuses a sandbox that has more than loopback, but for a pod behind a policy that was seen to hold.
func (s *Sandbox) checkInterfaces(up []string) error {
	switch pod, isPod := s.link.box.(container.Placed); {
	case len(up) == 0:
	case !isPod:
		return fmt.Errorf("the container has the network interface %q, and must have only loopback: check the engine's configuration", up[0])
	case !pod.Fenced():
		return verdict.Failed(event.ReasonIsolation, fmt.Errorf("the pod still has the network interface %q, and must have only loopback: try --isolation policy", up[0]))
	default:
		s.site.events.Warn("the pod keeps its network interface, behind a NetworkPolicy. Most network plugins still let it reach its own node; --isolation interface does not")
	}
	return nil
}

func (s *Sandbox) checkLimits(read link.Limits) error {
	site := s.site
	limits, warning, err := judgeLimits(site.plan, read, s.Info.Engine)
	s.Info.Limits, site.remains.Limits = limits, limits
	// On cgroup v1 only a reboot brings a limit that is missing, and a pod always lacks one.
	if (warning != "" || err != nil) && !site.plan.OnCluster && s.Info.Engine.CgroupVersion != 1 {
		site.doubtful = true
	}
	if warning != "" {
		site.events.Warn("%s", warning)
	}
	return verdict.Blame(event.ReasonLimits, err)
}
