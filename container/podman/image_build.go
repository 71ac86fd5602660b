package podman

import (
	"archive/tar"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/paddock-run/paddock/container/internal/reach"
	"github.com/paddock-run/paddock/images/store"
	"github.com/paddock-run/paddock/internal/errs/panics"
	"github.com/paddock-run/paddock/internal/fsutil/safefs"
)

var buildStepLine = regexp.MustCompile(`^(\[\d+/\d+\] )?STEP \d+/\d+: `)

// BuildImage implements [store.Store] with Podman's own builder. When ctx ends it returns at once,
// but the API cannot interrupt a step: Podman lets that one finish, starts no other and cleans up.
func (r *Runtime) BuildImage(ctx context.Context, build store.Build, report func(store.Progress)) (err error) {
	defer func() { err = reach.ClassifyTransfer(ctx, err, r.ping) }()
	// The Dockerfile has to travel in the context, under a name that no file there has.
	dockerfile := ".paddock-" + rand.Text()
	var pairs []string
	for name, value := range build.Labels {
		pairs = append(pairs, name+"="+value)
	}
	labels, err := json.Marshal(pairs)
	if err != nil {
		return err
	}
	query := url.Values{
		"t":          {build.Tag},
		"labels":     {string(labels)},
		"dockerfile": {`["` + dockerfile + `"]`},
		// This hides it from COPY, and takes the place of any ignore file among the staged ones.
		"excludes":   {`["` + dockerfile + `"]`},
		"pullpolicy": {"never"},
		// The service's proxy variables may hold a password.
		"httpproxy": {"false"},
		// Older Podman reuses a cached step although a file that it bind-mounts has changed.
		"layers":           {"false"},
		"skipunusedstages": {"true"},
		"rm":               {"true"},
		"forcerm":          {"true"},
	}
	if build.Offline {
		// What `podman build --network none` sends: a namespace of its own, left unconfigured.
		query.Set("nsoptions", `[{"Name":"network"}]`)
		query.Set("networkmode", "1")
	}

	archive, writer := io.Pipe()
	var writing sync.WaitGroup
	writing.Go(func() {
		writer.CloseWithError(panics.Catch(func() error { return writeBuildContext(ctx, writer, build, dockerfile) }))
	})
	defer writing.Wait()
	defer archive.Close()

	response, err := r.do(ctx, http.MethodPost, "/build", query, http.Header{"Content-Type": {"application/x-tar"}}, archive)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return followBuild(response.Body, report)
}

func writeBuildContext(ctx context.Context, to io.Writer, build store.Build, dockerfile string) error {
	archive := tar.NewWriter(to)
	if err := archive.WriteHeader(&tar.Header{Name: dockerfile, Mode: 0o600, Size: int64(len(build.Dockerfile))}); err != nil {
		return err
	}
	if _, err := archive.Write(build.Dockerfile); err != nil {
		return err
	}
	root, err := os.OpenRoot(build.ContextDir)
	if err != nil {
		return err
	}
	defer root.Close()
	walker := safefs.Walker{Entries: math.MaxInt64, Bytes: math.MaxInt64} // it was bounded when it was staged
	err = walker.Walk(ctx, root, ".", func(entry safefs.Entry) error { return archiveEntry(archive, entry) })
	return errors.Join(err, archive.Close())
}

// archiveEntry leaves out the owner, which tar.Writer.AddFS would keep: a rootless Podman may have no such uid.
func archiveEntry(archive *tar.Writer, entry safefs.Entry) error {
	header := &tar.Header{Name: entry.Path, Mode: int64(entry.Mode().Perm()), ModTime: entry.ModTime(), Linkname: entry.Link}
	switch {
	case entry.Path == ".":
		return nil
	case entry.IsDir():
		header.Typeflag = tar.TypeDir
	case entry.Link != "":
		header.Typeflag = tar.TypeSymlink
	default:
		header.Size = entry.Size()
	}
	if err := archive.WriteHeader(header); err != nil || header.Size == 0 {
		return err
	}
	return entry.Read(func(content io.Reader) error {
		_, err := io.Copy(archive, content)
		return err
	})
}

func followBuild(stream io.Reader, report func(store.Progress)) error {
	step := &store.Step{Name: "before the first step"}
	for decoder := json.NewDecoder(stream); ; {
		var message struct{ Stream, Error string }
		switch err := decoder.Decode(&message); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("reading Podman's answer: %w", err)
		case message.Error != "":
			return step.Failed(message.Error)
		case buildStepLine.MatchString(message.Stream):
			name, _, _ := strings.Cut(message.Stream, "\n")
			step = &store.Step{Name: name}
			report(store.Progress{Phase: "build", Detail: name})
		default:
			step.Output([]byte(message.Stream), report)
		}
	}
}
