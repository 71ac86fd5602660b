// Package services tests the servers that run beside a harness, on a real engine.
package services
