package engine

import "testing"

func TestSystemPathsAreExposures(t *testing.T) {
	for source, unsafe := range map[string]bool{
		"/": true, "/proc": true, "/proc/1": true, "/sys/fs": true, "/dev": true, "/run": true, "/devel": false, "/srv/data": false,
	} {
		if got := new(plan).exposedBy(source, ""); (got != "") != unsafe {
			t.Errorf("%s exposes %q", source, got)
		}
	}
}
