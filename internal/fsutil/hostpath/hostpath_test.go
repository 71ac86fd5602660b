package hostpath

import (
	"errors"
	"os"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig/caseless"
)

func wantBelow(t *testing.T, top string, cases [][3]string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(top+"/home/me/src", 0o755), os.Mkdir(top+"/home/mean", 0o755),
		os.Symlink("home/me", top+"/link"), os.Symlink("../../mean", top+"/home/me/src/out")); err != nil {
		t.Fatal(err)
	}
	for _, c := range cases {
		if rel, inside := Below(top+c[0], top+c[1]); rel != c[2] || inside != (c[2] != "") {
			t.Errorf("Below(%q, %q) = %q, %v, want %q", c[0], c[1], rel, inside, c[2])
		}
	}
}

func TestBelow(t *testing.T) {
	wantBelow(t, t.TempDir(), [][3]string{
		{"/home/me", "/home/me/", "."},
		{"/home", "/link/src", "me/src"},
		{"/link", "/home/me/src/absent/too", "src/absent/too"},
		{"/link/state", "/home/me/STATE/runs", "runs"},
		{"/home/me", "/home/mean", ""},
		{"/home/me", "/home", ""},
		{"/home/me", "/home/me/src/out", ""},
		{"/home/me/state", "/home/me", ""},
		{"/home/me/state", "/home/me/other", ""},
	})
	if Holds("", "/") || Holds("/", "") || !Holds("/", "/absent") {
		t.Error("the root or an empty path is misplaced")
	}
}

func TestBelowInAnotherCase(t *testing.T) {
	caseless.Run(t, func(dir string) {
		wantBelow(t, dir, [][3]string{
			{"/HOME/Me", "/home/me/src", "src"},
			{"/home/me/state", "/Home/ME/state/runs", "runs"},
			{"/HOME/ME", "/home/mean", ""},
		})
	})
}
