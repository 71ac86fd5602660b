package container

import (
	"errors"
	"time"
)

// What a cluster can do to a pod. An error that wraps one has the cluster's own words.
var (
	ErrUnschedulable = errors.New("no node can take the pod")
	ErrQuota         = errors.New("the pod is over the namespace's quota")
	ErrPull          = errors.New("the node cannot pull an image")
	ErrNotIsolated   = errors.New("the pod cannot be cut off from the network")
	ErrEvicted       = errors.New("the pod was evicted")
	ErrDeleted       = errors.New("the pod was deleted")
)

// The ways to cut a pod off from the network.
const (
	IsolateInterface = "interface" // an init container removes it
	IsolatePolicy    = "policy"    // a NetworkPolicy denies all, and a canary proves it
)

// Pod is what a [Spec] adds on Kubernetes.
type Pod struct {
	InitImage       string // holds paddock-init at /paddock-init
	NodeSelector    map[string]string
	Tolerations     []string // each KEY[=VALUE][:EFFECT]
	PullSecrets     []string
	StorageBytes    int64         // the ephemeral-storage limit
	Isolation       string        // empty for the first way that the namespace admits
	ScheduleTimeout time.Duration // how long it may be unschedulable
}

// Placed is a [Container] of a runtime that has no images of its own to ask about.
type Placed interface {
	// ImageID is the digest of the image that the node runs.
	ImageID() string
	// Fenced says that the container has a network interface, behind a policy that was seen to hold.
	Fenced() bool
}
