package statedir

import "testing"

func TestFind(t *testing.T) {
	t.Chdir("/")
	for _, c := range []struct{ chosen, own, xdg, home, want string }{
		{"/chosen", "/own", "/xdg", "/me", "/chosen"},
		{"", "own", "/xdg", "/me", "/own"},
		{"", "", "/xdg", "/me", "/xdg/paddock"},
		{"", "", "relative", "/me", "/me/.local/state/paddock"},
		{"", "", "", "", ""},
	} {
		t.Setenv(Variable, c.own)
		t.Setenv("XDG_STATE_HOME", c.xdg)
		t.Setenv("HOME", c.home)
		if got, err := Find(c.chosen); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
