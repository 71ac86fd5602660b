package engine

import (
	"context"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/images"
	"github.com/paddock-run/paddock/images/store"
)

// pushImages puts what a pod needs in the registry: the harness's image, unless that came from one, and the init's.
func (e *Engine) pushImages(ctx context.Context, p *plan, engine *connection, harness store.Image, report func(*event.Progress)) error {
	options := e.imageOptions(p, report)
	push := func(image store.Image, name string, recipe *images.Recipe) error {
		ref, err := images.Published(p.Registry, name, engine.Info().Arch, recipe)
		if err != nil {
			return err
		}
		return images.Push(ctx, engine.images, image, ref, options)
	}
	if p.Image == "" {
		if err := push(harness, p.adapter.ID, p.adapter.recipe); err != nil {
			return err
		}
	}
	initFile, err := findInit(e.config.HelperDir, engine.Info().Arch)
	if err != nil {
		return err
	}
	recipe, err := images.InitRecipe(initFile)
	if err != nil {
		return err
	}
	image, err := images.Build(ctx, engine.images, initImageName, recipe, options)
	if err != nil {
		return err
	}
	return push(image, initImageName, recipe)
}
