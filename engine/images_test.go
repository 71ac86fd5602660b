package engine

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/images/store"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

// builder is an engine that has no image of paddock's until it has built it.
type builder struct {
	*fakeRuntime
	mu     sync.Mutex
	labels map[string]map[string]string // of the built images, by tag
	calls  []string
}

// newBuilder has an adapter that builds its image.
func newBuilder(t *testing.T) (*rig, *builder) {
	u := newRig(t, "", "image: unused.invalid/none", `build: {dockerfile_inline: "FROM unused.invalid/base\nRUN true"}`)
	b := &builder{fakeRuntime: u.runtime, labels: map[string]map[string]string{}}
	u.connectTo(b)
	return u, b
}

func (b *builder) InspectImage(ctx context.Context, ref string) (store.Image, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	image, err := b.fakeRuntime.InspectImage(ctx, ref)
	if image.Labels = b.labels[ref]; image.Labels == nil && strings.HasPrefix(ref, "localhost/paddock/") {
		return store.Image{}, store.ErrNotFound
	}
	return image, err
}

func (b *builder) BuildImage(_ context.Context, build store.Build, _ func(store.Progress)) error {
	return b.record("build", build.Tag, func() { b.labels[build.Tag] = build.Labels })
}

func (b *builder) RemoveImage(_ context.Context, ref string) error {
	return b.record("remove", ref, func() { delete(b.labels, ref) })
}

func (b *builder) PushImage(_ context.Context, _, ref string, _ store.Login, _ func(store.Progress)) error {
	return b.record("push", ref, func() {})
}

func (b *builder) record(verb, ref string, change func()) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	name, _, _ := strings.Cut(ref, ":")
	b.calls = append(b.calls, verb+" "+name)
	change()
	return nil
}

func TestAnImageIsBuiltOnceAndBeforeTheStart(t *testing.T) {
	u, engine := newBuilder(t)
	inOrder(t, u.run("finish ok").wantOutput("ok").String(), `"phase":"build"`, `"type":"started"`)
	u.run("finish ok").wantOutput("ok")
	assert.Equal(t, fmt.Sprint(engine.calls), "[build localhost/paddock/shell]")
}

func TestAPushPublishesWhatAPodThenAsksFor(t *testing.T) {
	u, engine := newBuilder(t)
	registry, reported := with(`"registry": "registry.invalid/team"`), ""
	assert.NoError(t, u.engine.PrepareImage(t.Context(), u.request("", registry, with(`"push": true`)), func(step *event.Progress) { reported += step.Detail + "\n" }))
	assert.Equal(t, strings.Join(engine.calls, ", "),
		"build localhost/paddock/shell, push registry.invalid/team/shell, build localhost/paddock/paddock-init, push registry.invalid/team/paddock-init")

	u.connectTo(cluster{Runtime: u.runtime})
	u.runtime.OnStart = func(spec container.Spec) error {
		assert.Contains(t, reported, "pushing "+spec.Image+"\n", "pushing "+spec.Pod.InitImage+"\n")
		return nil
	}
	u.run("finish ok", onCluster, registry, with(`"kubernetes": {"init_image": ""}`)).wantOutput("ok")
}

func TestAnImageThatCannotBePrepared(t *testing.T) {
	u := newRig(t, "")
	prepare := func(edits ...edit) error {
		return u.engine.PrepareImage(t.Context(), u.request("", edits...), func(*event.Progress) {})
	}
	wantError(t, prepare(onHost), request.ErrInvalid, "the host runtime has no image")
	wantError(t, prepare(onCluster), request.ErrInvalid, "a cluster builds no image")
	wantError(t, prepare(with(`"push": true`)), request.ErrInvalid, "--push needs a registry")
	u.runtime.OnInspect = func(string) error { return errEngineGone }
	wantError(t, prepare(), request.ErrSandbox, "connection refused")
}
