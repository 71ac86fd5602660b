package images

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/opencontainers/go-digest"

	"github.com/paddock-run/paddock/images/store"
)

const baseArg = "BASE_IMAGE"

// OnBase returns the recipe built on the user's image instead of its own base. That is [Source.Base], or the
// default of a Dockerfile's global ARG BASE_IMAGE. The result is built again whenever ref names another image.
func (r *Recipe) OnBase(ref string) (*Recipe, error) {
	// A full name has no character that a Dockerfile gives meaning to, and cannot be a stage's.
	image, err := Normalize(ref)
	if err != nil {
		return nil, err
	}
	var text string
	if r.generated {
		_, steps, _ := strings.Cut(r.dockerfile, "\n")
		text = "FROM " + image + "\n" + steps
	} else if text, err = withBaseArg(r.dockerfile, image); err != nil {
		return nil, err
	}
	plan, err := newPlan(text)
	if err != nil {
		return nil, fmt.Errorf("with %s as the base: %w", image, err)
	}
	if !slices.Contains(plan.images, image) {
		return nil, errNoBaseArg
	}
	rebased := *r
	rebased.dockerfile, rebased.plan, rebased.userBase = text, plan, image
	return &rebased, nil
}

var errNoBaseArg = errors.New("the adapter's Dockerfile has no base to replace: " +
	"put `ARG BASE_IMAGE=its-present-base` before its first FROM, and start its last stage with `FROM ${BASE_IMAGE}`")

// withBaseArg rewrites each global ARG that declares baseArg, and keeps the other lines where they are.
func withBaseArg(dockerfile, image string) (string, error) {
	parsed, err := parser.Parse(strings.NewReader(dockerfile))
	if err != nil {
		return "", err
	}
	_, commands, err := instructions.Parse(parsed.AST, nil)
	if err != nil {
		return "", err
	}
	p := planner{lines: strings.Split(dockerfile, "\n")}
	found := false
	for _, command := range commands {
		words, declares := []string{"ARG"}, false
		for _, arg := range command.Args {
			if arg.Key == baseArg {
				arg.Value, declares = &image, true
			}
			if arg.Value != nil {
				arg.Key += "=" + *arg.Value
			}
			words = append(words, arg.Key)
		}
		if declares {
			lines := p.linesAt(command.Location())
			clear(lines)
			lines[0], found = strings.Join(words, " "), true
		}
	}
	if !found {
		return "", errNoBaseArg
	}
	return strings.Join(p.lines, "\n"), nil
}

// version is the image's tag. People rebuild their own base under one name, so its id is part of it.
func (r *Recipe) version(ctx context.Context, engine store.Store, opts Options) (string, error) {
	if r.userBase == "" {
		return r.Hash(), nil
	}
	base, err := Pull(ctx, engine, r.userBase, opts)
	if err != nil {
		return "", err
	}
	return digest.FromString(r.Hash() + " " + base.ID).Encoded(), nil
}
