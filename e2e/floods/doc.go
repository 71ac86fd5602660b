// Package floods tests that a harness which never stops writing, talking or connecting costs the host a bounded amount.
package floods
