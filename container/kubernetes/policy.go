package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/internal/guest/pod"
)

const otherNamespace = "use a namespace that allows --isolation interface"

// proofTime is how long each of the two pods waits: for the other to get a node, and for four changes of policy.
func (r *Runtime) proofTime(spec container.Spec) time.Duration {
	return r.waits.role + scheduleTimeout(spec) + 4*r.waits.enforce
}

// fence puts the pod behind a policy that denies everything, and proves that it holds. The pod and a canary first
// reach each other, which shows that nothing else stands between them. Then the pod alone is denied, and they must not.
func (r *Runtime) fence(ctx context.Context, spec container.Spec, w *watcher) error {
	v, _ := w.current()
	p := v.pod
	if err := r.checkPolicies(ctx, p); err != nil {
		return err
	}
	canary, err := r.create(ctx, r.canaryPod(spec, p), false)
	if err != nil {
		return fmt.Errorf("the canary that proves the network policy: %w", err)
	}
	canaryWatcher := r.watch(canary)
	// These two open the way in a namespace that denies by default.
	open, control := policy("canary", p, canary, p), policy("control", p, p, canary)
	defer func() {
		canaryWatcher.stop()
		// What is missed here goes with the pod, which owns it.
		undo := context.WithoutCancel(ctx)
		_ = r.deletePod(undo, canary, 0)
		_ = r.do(undo, r.policies("DELETE").Name(open.Name), nil)
	}()
	for _, each := range []*networking.NetworkPolicy{open, control} {
		if err := r.createPolicy(ctx, each); err != nil {
			return err
		}
	}
	if p, err = r.await(ctx, spec, w, loadName); err != nil {
		return err
	}
	if canary, err = r.await(ctx, spec, canaryWatcher, canaryName); err != nil {
		return fmt.Errorf("the canary that proves the network policy: %w", err)
	}
	report(spec, "proving that the network policy is enforced")
	// In this order each listener is seen alive after it was missed: the canary's by the second exec, the pod's by the load.
	both := func(open bool) error {
		if err := r.dial(ctx, w, loadName, canary, open); err != nil {
			return fmt.Errorf("from the pod to its canary, %w", err)
		}
		if err := r.dial(ctx, canaryWatcher, canaryName, p, open); err != nil {
			return fmt.Errorf("from its canary to the pod, %w", err)
		}
		return nil
	}
	if err := both(true); errors.Is(err, errRefused) {
		return fmt.Errorf("%w: a policy cannot be proved, since the way is shut without one: let paddock's pods reach each other on port %d, or %s (%w)",
			container.ErrNotIsolated, pod.Port, otherNamespace, err)
	} else if err != nil {
		return err
	}
	if err := r.createPolicy(ctx, policy("deny", p, p, nil)); err != nil {
		return err
	}
	if err := r.do(ctx, r.policies("DELETE").Name(control.Name), nil); err != nil {
		return err
	}
	if err := both(false); errors.Is(err, errRefused) {
		return fmt.Errorf("%w: the cluster does not enforce NetworkPolicy: install a network plugin that does, or %s (%w)", container.ErrNotIsolated, otherNamespace, err)
	} else if err != nil {
		return err
	}
	v, _ = w.current()
	return r.checkPolicies(ctx, v.pod)
}

func (r *Runtime) canaryPod(spec container.Spec, owner *core.Pod) *core.Pod {
	spec.Name, spec.Labels = "paddock-canary-"+owner.Labels[labelID], nil
	spec.Lifetime = r.proofTime(spec) + nodeTime
	p := r.barePod(spec)
	p.OwnerReferences = ownedBy(owner)
	p.Spec.Containers = []core.Container{helper(spec, canaryName, pod.Hold(r.proofTime(spec), true))}
	return p
}

func ownedBy(p *core.Pod) []meta.OwnerReference {
	return []meta.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: p.Name, UID: p.UID}}
}

// policy denies the subject everything but traffic with the peer, if there is one.
func policy(kind string, owner, subject, peer *core.Pod) *networking.NetworkPolicy {
	only := func(p *core.Pod) *meta.LabelSelector {
		return &meta.LabelSelector{MatchLabels: map[string]string{labelID: p.Labels[labelID]}}
	}
	made := &networking.NetworkPolicy{
		ObjectMeta: meta.ObjectMeta{Name: "paddock-" + kind + "-" + owner.Labels[labelID], OwnerReferences: ownedBy(owner)},
		Spec: networking.NetworkPolicySpec{
			PodSelector: *only(subject),
			PolicyTypes: []networking.PolicyType{networking.PolicyTypeIngress, networking.PolicyTypeEgress},
		},
	}
	if peer != nil {
		peers := []networking.NetworkPolicyPeer{{PodSelector: only(peer)}}
		made.Spec.Ingress = []networking.NetworkPolicyIngressRule{{From: peers}}
		made.Spec.Egress = []networking.NetworkPolicyEgressRule{{To: peers}}
	}
	return made
}

func (r *Runtime) createPolicy(ctx context.Context, policy *networking.NetworkPolicy) error {
	err := r.do(ctx, r.policies("POST").Body(policy), nil)
	if err != nil && ctx.Err() == nil && !errors.Is(err, container.ErrUnavailable) {
		return fmt.Errorf("%w: the cluster refuses its NetworkPolicy: %w: allow it, or %s", container.ErrNotIsolated, err, otherNamespace)
	}
	return err
}

// checkPolicies refuses if any policy allows the pod anything. Policies add up, and none can take away what another allows.
func (r *Runtime) checkPolicies(ctx context.Context, p *core.Pod) error {
	var list networking.NetworkPolicyList
	if err := r.do(ctx, r.policies("GET"), &list); err != nil {
		return err
	}
	for _, each := range list.Items {
		rules := each.Spec
		allows := len(rules.Ingress) > 0 && slices.Contains(rules.PolicyTypes, networking.PolicyTypeIngress) ||
			len(rules.Egress) > 0 && slices.Contains(rules.PolicyTypes, networking.PolicyTypeEgress)
		if selector, err := meta.LabelSelectorAsSelector(&rules.PodSelector); allows && (err != nil || selector.Matches(labels.Set(p.Labels))) {
			return fmt.Errorf("%w: the NetworkPolicy %q allows it traffic: make that policy leave out pods with the label %s, or use another namespace",
				container.ErrNotIsolated, each.Name, labelID)
		}
	}
	return nil
}

// dial waits, in a container of the watched pod, until every address of another is open or shut.
func (r *Runtime) dial(ctx context.Context, from *watcher, name string, to *core.Pod, open bool) error {
	var addresses []string
	for _, address := range to.Status.PodIPs {
		addresses = append(addresses, address.IP)
	}
	v, _ := from.current()
	s := r.exec(v.pod, name, pod.Dial(r.waits.enforce, open, addresses))
	defer s.abort()
	return r.explainBreak(ctx, from, verdict(ctx, from, s))
}
