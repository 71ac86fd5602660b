package fsutil

import "testing"

func TestWithin(t *testing.T) {
	for _, c := range []struct {
		name, dir     string
		within, below bool
	}{
		{"/a", "/a", true, false},
		{"/a/b/c", "/a", true, true},
		{"a/b", "a", true, true},
		{"/ab", "/a", false, false},
		{"/a", "/a/b", false, false},
		{"/a", "/", true, true},
		{"/", "/", true, false},
	} {
		if within, below := Within(c.name, "/other", c.dir), Below(c.name, c.dir); within != c.within || below != c.below {
			t.Errorf("%s in %s: within is %t and below is %t", c.name, c.dir, within, below)
		}
		if got := WithinSet(c.name, map[string]bool{c.dir: true}); c.dir != "/" && got != c.within {
			t.Errorf("%s in a set of %s: got %t", c.name, c.dir, got)
		}
	}
}
