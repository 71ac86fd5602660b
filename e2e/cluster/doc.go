// Package cluster tests runs on a real Kubernetes cluster, as a user sees them. Run it with make test-cluster.
package cluster
