package podman

import (
	"archive/tar"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/paddock-run/paddock/container/internal/reach"
	"github.com/paddock-run/paddock/images/store"
	"github.com/paddock-run/paddock/internal/errs/panics"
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
		writer.CloseWithError(panics.Catch(func() error { return writeBuildContext(writer, build, dockerfile) }))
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

func writeBuildContext(to io.Writer, build store.Build, dockerfile string) error {
	archive := tar.NewWriter(to)
	if err := archive.WriteHeader(&tar.Header{Name: dockerfile, Mode: 0o600, Size: int64(len(build.Dockerfile))}); err != nil {
		return err
	}
	if _, err := archive.Write(build.Dockerfile); err != nil {
		return err
	}
	err := fs.WalkDir(os.DirFS(build.ContextDir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		return archiveEntry(archive, filepath.Join(build.ContextDir, name), name, entry)
	})
	return errors.Join(err, archive.Close())
}

// archiveEntry leaves out the owner, which tar.Writer.AddFS would keep: a rootless Podman may have no such uid.
func archiveEntry(archive *tar.Writer, file, name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	switch entry.Type() {
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
		return archive.WriteHeader(header)
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = os.Readlink(file); err != nil {
			return err
		}
		return archive.WriteHeader(header)
	}
	content, err := os.Open(file)
	if err != nil {
		return err
	}
	defer content.Close()
	header.Size = info.Size()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.Copy(archive, content)
	return err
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
