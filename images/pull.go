package images

import (
	"context"
	"fmt"
	"strings"

	"github.com/distribution/reference"

	"github.com/paddock-run/paddock/images/store"
	"github.com/paddock-run/paddock/internal/text/termtext"
)

// Normalize returns the full name of an image, with a tag or a digest. A short name means Docker Hub.
func Normalize(ref string) (string, error) {
	named, err := parseRef(ref)
	if err != nil {
		return "", err
	}
	return named.String(), nil
}

func parseRef(ref string) (reference.Named, error) {
	named, err := reference.ParseDockerRef(strings.TrimSpace(ref))
	if err != nil {
		return nil, fmt.Errorf("%.300q is not an image name: write [REGISTRY/]NAME[:TAG][@DIGEST], with NAME in lower case", ref)
	}
	return named, nil
}

// Pull returns the image, fetching it with the user's login only if the engine does not have it.
func Pull(ctx context.Context, engine store.Store, ref string, opts Options) (store.Image, error) {
	named, err := parseRef(ref)
	if err != nil {
		return store.Image{}, err
	}
	return ensure(ctx, engine, named.String(), "pull", opts, func() error {
		err := pull(ctx, engine, named, opts)
		if err == nil || reference.Domain(named) != "docker.io" {
			return err
		}
		local := "localhost/" + reference.FamiliarString(named)
		if _, absent := engine.InspectImage(ctx, local); absent == nil {
			return fmt.Errorf("a short name means Docker Hub, but the engine has %s: use that name if you meant it; %w", local, err)
		}
		return err
	})
}

func pull(ctx context.Context, engine store.Store, named reference.Named, opts Options) error {
	if reference.Domain(named) == "localhost" {
		return fmt.Errorf("no such image %s on this engine: build or load it first, or name a registry as localhost:PORT", named)
	}
	// A broken login must not keep a public image out, so it matters only if the registry says no.
	login, loginErr := findLogin(ctx, opts.AuthFiles, named)
	scrub, report := scrubber(login), opts.reporter()
	report(store.Progress{Phase: "pull", Detail: "pulling " + named.String()})
	err := engine.PullImage(ctx, named.String(), login, func(progress store.Progress) {
		progress.Detail = scrub.Replace(progress.Detail)
		report(progress)
	})
	if err != nil {
		return keepClass(err, explainPull(named, scrub.Replace(termtext.Strip(err.Error())), login != store.Login{}, loginErr))
	}
	report(store.Progress{Phase: "pull", Detail: "pulled " + named.String()})
	return nil
}

// explainPull adds the fix to what the engine said.
func explainPull(named reference.Named, said string, loggedIn bool, loginErr error) error {
	r := newRefusal(named, said)
	switch {
	case r.limited():
		return fmt.Errorf("%s is limiting pulls of %s: wait, or %s %s", r.registry, named, r.logIn(), r.said)
	case r.denied() && loginErr != nil:
		return fmt.Errorf("access to %s was denied, and your login could not be read: %w", named, loginErr)
	case r.denied() && loggedIn:
		return fmt.Errorf("access to %s was denied with your login: check the name, or %s again %s", named, r.logIn(), r.said)
	case r.denied():
		return fmt.Errorf("access to %s was denied: check the name, and if the image is private %s %s", named, r.logIn(), r.said)
	case r.mentions("manifest unknown", "name unknown", "not found"):
		return fmt.Errorf("%w %s: check its name and its tag or digest %s", store.ErrNotFound, named, r.said)
	case r.unreachable():
		return r.cannotReach()
	}
	return fmt.Errorf("cannot pull %s %s", named, r.said)
}
