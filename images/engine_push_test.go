package images_test

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/paddock-run/paddock/images"
	"github.com/paddock-run/paddock/images/store"
)

func TestPush(t *testing.T) {
	r, server := newRig(t), newRegistry(t, "s3cret-pass")
	program := r.write("paddock-init-linux-other", r.name)
	check(t, os.Chmod(program, 0o600))
	recipe := must(images.InitRecipe(program))(t)
	ref := must(images.Published(server.host+"/team", r.name, "amd64", recipe))(t)
	image := must(images.Build(t.Context(), r, r.name, recipe, r.opts))(t)
	push := func() error {
		t.Helper()
		err := images.Push(t.Context(), r.Store, image, ref, r.opts)
		if _, err := r.InspectImage(t.Context(), ref); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("the engine keeps the pushed name: %v", err)
		}
		return err
	}

	wantError(t, push(), "was denied:", "login "+server.host)
	r.logIn(server, "wrong-pass")
	err := push()
	wantError(t, err, "denied with your login")
	if said := err.Error() + r.reported(); strings.Contains(said, "wrong-pass") {
		t.Errorf("the password is in %q", said)
	}

	r.logIn(server, "s3cret-pass")
	check(t, push())
	if !strings.Contains(r.reported(), "push pushed "+ref) {
		t.Errorf("progress:\n%s", r.reported())
	}
	pushed := must(remote.Image(must(name.ParseReference(ref))(t), remote.WithAuth(&authn.Basic{Username: "user", Password: server.password})))(t)
	files := mutate.Extract(pushed)
	defer files.Close()
	archive := tar.NewReader(files)
	header := must(archive.Next())(t)
	if content := must(io.ReadAll(archive))(t); header.Name != "paddock-init" || header.Mode&0o777 != 0o755 || string(content) != r.name {
		t.Errorf("the image has %s, mode %o: %q", header.Name, header.Mode, content)
	}

	// What prune does.
	check(t, r.RemoveImage(t.Context(), "localhost/paddock/"+r.name+":"+recipe.Hash()))
	if _, err := r.InspectImage(t.Context(), image.ID); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("the image outlives its own tag: %v", err)
	}
}
