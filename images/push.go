package images

import (
	"context"
	"errors"
	"fmt"

	"github.com/distribution/reference"

	"github.com/paddock-run/paddock/images/store"
	"github.com/paddock-run/paddock/internal/text/termtext"
)

// Push sends an image that the engine has to ref, with the user's login. The engine does not keep that name.
func Push(ctx context.Context, engine store.Store, image store.Image, ref string, opts Options) error {
	pusher, ok := engine.(store.Pusher)
	if !ok {
		return errors.New("this engine cannot push an image: use Docker or Podman")
	}
	named, err := parseRef(ref)
	if err != nil {
		return err
	}
	if _, tagged := named.(reference.Tagged); !tagged {
		return fmt.Errorf("an image cannot be pushed to the digest %s: give a tag", named)
	}
	// Docker pushes by a tag, which another push of the same name would take away.
	held, err := lock(ctx, named.String(), "push", opts)
	if err != nil {
		return fmt.Errorf("locking image %s: %w", named, err)
	}
	defer held.Close()

	login, loginErr := findLogin(ctx, opts.AuthFiles, named)
	scrub, report := scrubber(login), opts.reporter()
	report(store.Progress{Phase: "push", Detail: "pushing " + named.String()})
	err = pusher.PushImage(ctx, image.ID, named.String(), login, func(progress store.Progress) {
		progress.Detail = scrub.Replace(progress.Detail)
		report(progress)
	})
	switch {
	case err == nil:
		report(store.Progress{Phase: "push", Detail: "pushed " + named.String()})
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("push of %s stopped: %w", named, ctx.Err())
	}
	return keepClass(err, explainPush(newRefusal(named, scrub.Replace(termtext.Strip(err.Error()))), login != store.Login{}, loginErr))
}

func explainPush(r refusal, loggedIn bool, loginErr error) error {
	switch {
	case r.limited():
		return fmt.Errorf("%s is limiting pushes of %s: wait, and push again %s", r.registry, r.image, r.said)
	case r.denied() && loginErr != nil:
		return fmt.Errorf("the push of %s was denied, and your login could not be read: %w", r.image, loginErr)
	case r.denied() && loggedIn:
		return fmt.Errorf("the push of %s was denied with your login: check that it may write there, or %s again %s", r.image, r.logIn(), r.said)
	case r.denied():
		return fmt.Errorf("the push of %s was denied: %s %s", r.image, r.logIn(), r.said)
	case r.mentions("name unknown"):
		return fmt.Errorf("%s has no repository %s: create it there first %s", r.registry, reference.Path(r.image), r.said)
	case r.unreachable():
		return r.cannotReach()
	}
	return fmt.Errorf("cannot push %s %s", r.image, r.said)
}
