package podman

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/paddock-run/paddock/container/internal/reach"
	"github.com/paddock-run/paddock/images/store"
)

var (
	_ store.Store  = (*Runtime)(nil)
	_ store.Pusher = (*Runtime)(nil)
)

// InspectImage implements [store.Store].
func (r *Runtime) InspectImage(ctx context.Context, ref string) (store.Image, error) {
	var found struct {
		ID, Architecture string
		Config           ocispec.ImageConfig
		History          []ocispec.History
	}
	err := r.call(ctx, http.MethodGet, "/images/"+url.PathEscape(ref)+"/json", nil, nil, &found)
	if isNotFound(err) {
		return store.Image{}, fmt.Errorf("%w: %s", store.ErrNotFound, ref)
	} else if err != nil {
		return store.Image{}, fmt.Errorf("inspecting image %s: %w", ref, err)
	}
	return store.Image{
		ID:      "sha256:" + strings.TrimPrefix(found.ID, "sha256:"),
		Arch:    found.Architecture,
		Env:     found.Config.Env,
		Labels:  found.Config.Labels,
		OnBuild: pendingTriggers(found.History),
	}, nil
}

// pendingTriggers finds ONBUILD instructions in the history, because Podman runs them but does not
// show them. Those before the last layer are left out: they may have made it.
func pendingTriggers(history []ocispec.History) []string {
	var triggers []string
	for _, step := range history {
		if !step.EmptyLayer {
			triggers = nil
		}
		instruction := strings.TrimSpace(strings.TrimPrefix(step.CreatedBy, "/bin/sh -c #(nop)"))
		if trigger, ok := strings.CutPrefix(instruction, "ONBUILD "); ok {
			triggers = append(triggers, trigger)
		}
	}
	return triggers
}

// PullImage implements [store.Store].
func (r *Runtime) PullImage(ctx context.Context, ref string, login store.Login, report func(store.Progress)) error {
	query := url.Values{"reference": {ref}, "compatMode": {"true"}} // which adds byte counts, where Podman is new enough to know it
	return r.transfer(ctx, "/images/pull", query, ref, login, func(stream io.Reader) error { return store.ReadPull(stream, ref, report) })
}

// PushImage implements [store.Pusher].
func (r *Runtime) PushImage(ctx context.Context, id, ref string, login store.Login, report func(store.Progress)) error {
	path := "/images/" + url.PathEscape(strings.TrimPrefix(id, "sha256:")) + "/push"
	query := url.Values{"destination": {ref}, "quiet": {"false"}}
	return r.transfer(ctx, path, query, ref, login, func(stream io.Reader) error { return store.ReadPush(stream, ref, report) })
}

// transfer has the service talk to ref's registry, and hands its account of that to follow.
func (r *Runtime) transfer(ctx context.Context, path string, query url.Values, ref string, login store.Login, follow func(io.Reader) error) (err error) {
	defer func() { err = reach.ClassifyTransfer(ctx, err, r.ping) }()
	if onLoopbackRegistry(ref) {
		query.Set("tlsVerify", "false") // as Docker does
	}
	header := http.Header{}
	if login != (store.Login{}) {
		header.Set("X-Registry-Auth", reach.RegistryAuth(login))
	}
	response, err := r.do(ctx, http.MethodPost, path, query, header, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return follow(response.Body)
}

func onLoopbackRegistry(ref string) bool {
	registry, _, _ := strings.Cut(ref, "/")
	host := (&url.URL{Host: registry}).Hostname()
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// RemoveImage implements [store.Store].
func (r *Runtime) RemoveImage(ctx context.Context, ref string) error {
	const exitInUse = 2 // as of `podman rmi`
	var report struct {
		Errors   []string
		ExitCode int
	}
	// Only the call for several images has noprune, without which a base that has lost its name goes too.
	if err := r.call(ctx, http.MethodDelete, "/images/remove", url.Values{"images": {ref}, "noprune": {"true"}}, nil, &report); err != nil {
		return err
	}
	switch {
	case report.ExitCode == exitInUse:
		return fmt.Errorf("%w: %s", store.ErrInUse, ref)
	case len(report.Errors) > 0:
		return errors.New(strings.Join(report.Errors, "; "))
	}
	return nil
}
