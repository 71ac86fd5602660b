package images_test

import (
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-run/paddock/images"
)

func TestPullByTagAndDigest(t *testing.T) {
	for kind, password := range map[string]string{"public": "", "private": "s3cret-pass"} {
		t.Run(kind, func(t *testing.T) {
			r, server := newRig(t), newRegistry(t, password)
			if password != "" {
				r.logIn(server, password)
			}
			byTag, _, tagID := server.push(t)
			_, byDigest, digestID := server.push(t)
			var together errgroup.Group
			for _, ref := range []string{byTag, byTag, byDigest, byDigest} {
				together.Go(func() error { _, err := r.pull(ref); return err })
			}
			check(t, together.Wait())
			server.Close()
			for ref, id := range map[string]string{byTag: tagID, byDigest: digestID} {
				// Docker's containerd store gives the manifest's digest as the id.
				if got := must(r.pull(ref))(t); got.Arch != runtime.GOARCH || got.ID == "" || (r.info.Runtime == "podman" && got.ID != id) {
					t.Errorf("%s: got %+v, want %s", ref, got, id)
				}
			}
			if r.pulls.Load() != 2 || !strings.Contains(r.reported(), "pull "+byTag+": ") {
				t.Errorf("%d pulls, want 2, with progress:\n%s", r.pulls.Load(), r.reported())
			}
		})
	}
}

func TestPullErrorsNameTheFix(t *testing.T) {
	r, server := newRig(t), newRegistry(t, "s3cret-pass")
	ref, _, _ := server.push(t)

	_, err := r.pull(ref)
	wantError(t, err, "was denied:", "login "+server.host)

	r.logIn(server, "wrong-pass")
	_, err = r.pull(ref)
	wantError(t, err, "denied with your login")
	if said := err.Error() + r.reported(); strings.Contains(said, "wrong-pass") {
		t.Errorf("the password is in %q", said)
	}

	r.logIn(server, "s3cret-pass")
	for _, absent := range []string{ref + "-absent", server.host + "/absent"} {
		_, err = r.pull(absent)
		wantError(t, err, "no such image", "check its name")
	}

	_, err = r.pull("localhost/" + r.name)
	wantError(t, err, "no such image", "build or load it")

	server.Close()
	_, err = r.pull(ref)
	wantError(t, err, "cannot reach the registry "+server.host)
}

func TestShortNamesMeanDockerHub(t *testing.T) {
	r := newRig(t)
	local, _, _ := newRegistry(t, "").push(t)
	must(r.pull(local))(t)
	r.tag(local, "localhost/"+r.name+":1")
	_, err := r.pull(r.name + ":1")
	wantError(t, err, "short name means Docker Hub", "localhost/"+r.name+":1")

	// Only the Docker Hub one has a shell.
	r.tag(must(r.build(images.Source{Base: r.busybox, Install: []string{"echo " + r.name + " > /hub"}}))(t).ID, "docker.io/library/"+r.name+":1")
	must(r.build(images.Source{Inline: "FROM " + r.name + ":1\nCOPY --from=" + r.name + ":1 /hub /copy\nRUN cmp /hub /copy"}))(t)
}
