// Package bench measures paddock beside its baselines. `make bench` runs it, and docs/performance.md has the figures.
package bench
