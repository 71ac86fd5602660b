package images

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"testing"

	"github.com/paddock-run/paddock/images/store"
	"github.com/paddock-run/paddock/internal/errs/errclass"
)

// failingStore has no image, and fails to get one.
type failingStore struct {
	store.Store
	err error
}

func (failingStore) InspectImage(context.Context, string) (store.Image, error) {
	return store.Image{}, store.ErrNotFound
}

func (s failingStore) PullImage(context.Context, string, store.Login, func(store.Progress)) error {
	return s.err
}

func (s failingStore) BuildImage(context.Context, store.Build, func(store.Progress)) error {
	return s.err
}

func TestAFailureKeepsItsClassAndNotTheEnginesError(t *testing.T) {
	recipe, err := fromText("FROM scratch\n")
	check(t, err)
	for _, class := range []error{errclass.ErrEngineUnavailable, syscall.ENOSPC} {
		engine, opts := failingStore{err: fmt.Errorf("it said: %w", class)}, Options{LockDir: t.TempDir(), TempDir: t.TempDir()}
		_, pullErr := Pull(t.Context(), engine, "r.test/x", opts)
		_, buildErr := Build(t.Context(), engine, "x", recipe, opts)
		for _, err := range []error{pullErr, buildErr} {
			if !errors.Is(err, class) || errors.Is(err, engine.err) {
				t.Errorf("for %v, got %#v", class, err)
			}
		}
	}
}
