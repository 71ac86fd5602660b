package podman

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	oci "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/container/internal/attach"
	"github.com/paddock-run/paddock/container/internal/launch"
)

// Start creates a container, attaches to it and starts it. After an error no container is left.
func (r *Runtime) Start(ctx context.Context, spec container.Spec) (container.Container, error) {
	if err := launch.Check(spec, r.info); err != nil {
		return nil, err
	}
	// What was said when connecting can refuse early, once it is confirmed. Only audit can let a container through.
	if r.lackedSeccomp {
		if err := r.checkSeccomp(ctx); err != nil {
			return nil, err
		}
	}
	var image struct {
		ID     string
		Config struct{ Env []string }
	}
	err := r.call(ctx, http.MethodGet, "/images/"+url.PathEscape(spec.Image)+"/json", nil, nil, &image)
	if isNotFound(err) {
		return nil, launch.NoImage(spec.Image)
	} else if err != nil {
		return nil, fmt.Errorf("inspect the image: %w", err)
	}
	spec.Image = image.ID

	start := func(covers []oci.Mount) (container.Container, error) {
		if spec.Copy {
			return launch.StartCopied(ctx, spec, copier{r, spec, image.Config.Env, covers})
		}
		c, err := launch.Start(ctx, func(ctx context.Context) (launch.Created, error) {
			return r.createSandbox(ctx, spec, image.Config.Env, covers, launch.Volume{})
		})
		return c, launch.MarkNotShared(err, spec.Mounts)
	}
	c, err := start(nil)
	// No request turns the service's default mounts off, but a mount at the same place replaces one.
	if extra := (*defaultMountsError)(nil); errors.As(err, &extra) {
		return start(extra.covers)
	}
	return c, err
}

// createSandbox takes a zero volume for a container that has no stage.
func (r *Runtime) createSandbox(ctx context.Context, spec container.Spec, imageEnv []string, covers []oci.Mount, volume launch.Volume) (launch.Created, error) {
	mounts := append(specMounts(spec), covers...)
	request := r.createRequest(spec, imageEnv, mounts, r.rlimits())
	if volume.Name != "" {
		// The volume stays anonymous though it is named here, so auto-remove takes it.
		request["volumes"] = []object{{"Name": volume.Name, "Dest": volume.Target, "Options": []string{"ro"}}}
	}
	if r.keepsID(spec) {
		defer r.lockSubIDs(ctx)()
	}
	id, err := r.create(ctx, request)
	if err != nil {
		return nil, err
	}
	return &created{Runtime: r, id: id, mounts: mounts, volume: volume, ociRuntime: spec.OCIRuntime}, nil
}

func (r *Runtime) create(ctx context.Context, request object) (id string, err error) {
	var resp struct{ ID string }
	if err := retrySubIDRace(func() error { return r.call(ctx, http.MethodPost, "/containers/create", nil, request, &resp) }); err != nil {
		return "", fmt.Errorf("create the container: %w", err)
	}
	return resp.ID, nil
}

// RemoveContainer kills a container by its name, and returns when it is gone, with any copies of its files.
// A holder alone does not count as found: the request for the container itself may yet take effect.
func (r *Runtime) RemoveContainer(ctx context.Context, name string) (found bool, err error) {
	var volume string
	for _, each := range []string{launch.HolderName(name), name} {
		id := url.PathEscape(each)
		if err := r.call(ctx, http.MethodGet, "/containers/"+id+"/exists", nil, nil, nil); isNotFound(err) {
			continue
		} else if err != nil {
			return found, err
		}
		held, _ := r.stageOf(ctx, id) // fails for a container that is on its way out, and takes its volume along
		found, volume = each == name, cmp.Or(held.Name, volume)
		if err := r.removeByID(ctx, id, true); err != nil {
			return found, err
		}
	}
	return found, r.removeVolume(ctx, volume)
}

type created struct {
	*Runtime
	id         string
	mounts     []oci.Mount
	volume     launch.Volume // its stage, if it has one
	ociRuntime string
	pid        int
}

func (c *created) path(action string) string { return "/containers/" + c.id + action }

// Attach also has the service prepare the container, which then waits to run its command.
func (c *created) Attach(ctx context.Context) (*attach.Stream, error) {
	query := url.Values{
		"stream": {"true"}, "stdin": {"true"}, "stdout": {"true"}, "stderr": {"true"},
		"detachKeys": {""}, // or ctrl-p, ctrl-q in the stream would end it
	}
	resp, err := c.do(ctx, http.MethodPost, c.path("/attach"), query, http.Header{"Connection": {"Upgrade"}, "Upgrade": {"tcp"}}, nil)
	if err != nil {
		return nil, fmt.Errorf("start the container: %w", err)
	}
	conn, ok := resp.Body.(io.ReadWriteCloser)
	if !ok {
		err = fmt.Errorf("attach to the container: the service answered %s and no stream", resp.Status)
	} else {
		err = c.audit(ctx)
	}
	if err != nil {
		_ = resp.Body.Close()
		return nil, err
	}
	return attach.New(conn, conn), nil
}

func (c *created) Start(ctx context.Context) error {
	if err := c.call(ctx, http.MethodPost, c.path("/start"), nil, nil, nil); err != nil {
		return fmt.Errorf("start the container: %w", err)
	}
	return nil
}

func (c *created) Watch(ctx context.Context) func() (container.Exit, error) {
	sawOOM := watchOOM(c.pid, c.id)
	return func() (container.Exit, error) {
		var code int
		// Podman 4 polls, by default four times a second.
		err := c.call(ctx, http.MethodPost, c.path("/wait"), url.Values{"interval": {"50ms"}}, nil, &code)
		if refused := (*apiError)(nil); errors.As(err, &refused) || err == nil && code < 0 {
			code, err = c.loggedExitCode(ctx)
		}
		return container.Exit{Code: code, OOM: sawOOM()}, err
	}
}

// loggedExitCode finds the exit code of a container that auto-remove took before the wait saw it end.
func (c *created) loggedExitCode(ctx context.Context) (int, error) {
	query := url.Values{"stream": {"false"}, "filters": {fmt.Sprintf(`{"container":[%q],"event":["died"]}`, c.id)}}
	resp, err := c.do(ctx, http.MethodGet, "/events", query, nil, nil)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	var died struct {
		Actor struct {
			Attributes struct {
				Code int `json:"containerExitCode,string"`
			}
		}
	}
	if err := json.NewDecoder(resp.Body).Decode(&died); err != nil {
		return 0, fmt.Errorf("the service has no record of its exit code: %w", err)
	}
	return died.Actor.Attributes.Code, nil
}

func (c *created) Remove(ctx context.Context) error {
	if err := c.removeByID(ctx, c.id, true); err != nil {
		return err
	}
	return c.removeVolume(ctx, c.volume.Name)
}

func (r *Runtime) removeByID(ctx context.Context, id string, withVolumes bool) error {
	query := url.Values{"force": {"true"}, "timeout": {"0"}, "volumes": {strconv.FormatBool(withVolumes)}} // libpod ignores Docker's "v"
	// A removal that races with auto-remove can fail, or return early. Only a 404 settles it.
	const attempts = 50
	for attempt := 1; ; attempt++ {
		err := r.call(ctx, http.MethodDelete, "/containers/"+id, query, nil, nil)
		exists := r.call(ctx, http.MethodGet, "/containers/"+id+"/exists", nil, nil, nil)
		switch {
		case isNotFound(exists):
			return nil
		case exists != nil:
			return exists
		case attempt == attempts:
			return errors.Join(errors.New("it is still there"), err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Duration(attempt) * 2 * time.Millisecond):
		}
	}
}
