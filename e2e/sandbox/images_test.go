package sandbox

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// unique is a name that no earlier test has left in the engine or its cache.
func unique() string { return "t" + strings.ToLower(rand.Text()) }

func (u *user) removeImagesLater(reference string) {
	api := u.api()
	u.t.Cleanup(func() {
		found, _ := api.ImageList(context.Background(), image.ListOptions{Filters: filters.NewArgs(filters.Arg("reference", reference))})
		for _, each := range found {
			for _, tag := range each.RepoTags {
				_, _ = api.ImageRemove(context.Background(), tag, image.RemoveOptions{})
			}
		}
	})
}

// building approves an adapter with this build, in which BASE is busybox and ID is the id returned.
func (u *user) building(build string) string {
	u.t.Helper()
	id := unique()
	u.removeImagesLater("localhost/paddock/" + id)
	u.shell = u.Approve(adapter(id, "build: "+strings.NewReplacer("BASE", busybox(u.t), "ID", id).Replace(build)))
	return id
}

func progress(run *world.Run, phase string) (steps int) {
	for _, step := range world.Bodies[*event.Progress](run) {
		if step.Phase == phase {
			steps++
		}
	}
	return steps
}

func TestEachBuildFormBuildsOnce(t *testing.T) {
	for form, build := range map[string]string{
		"base":       `{base: BASE, install: ["echo ID >/made"]}`,
		"inline":     `{dockerfile_inline: "FROM BASE\nRUN echo ID >/made\nENV FROM_IMAGE=yes"}`,
		"dockerfile": `{dockerfile: image/Dockerfile}`,
	} {
		t.Run(form, func(t *testing.T) {
			u := newUser(t)
			content := unique()
			u.Write(u.Repo, "image/Dockerfile", "FROM "+busybox(t)+"\nCOPY made /made\n")
			u.Write(u.Repo, "image/made", content+"\n")
			id := u.building(build)
			want := map[string]string{"base": id + "\n", "inline": id + "\nyes", "dockerfile": content + "\n"}[form]
			const look = `cat /made; printf %s "$FROM_IMAGE"`
			first, second := u.start(look), u.start(look)
			equal(t, printed(t, first), want)
			equal(t, printed(t, second), want)
			if (progress(first, "build") > 1) == (progress(second, "build") > 1) { // the one that waits may say so
				t.Errorf("exactly one of two runs should build:\n%s\n%s", first, second)
			}
			later, _ := u.sh(look)
			equal(t, progress(later, "build"), 0)
			equal(t, world.Bodies[*event.Started](later)[0].Image, world.Bodies[*event.Started](first)[0].Image)
		})
	}
}

func TestAFailedBuildShowsItsStepAndOutput(t *testing.T) {
	u := newUser(t)
	u.building(`{base: BASE, install: ["echo ID $((6*7))-went-wrong; exit 9"]}`)
	run := u.start("true").Wait().Want(event.Failure, event.ReasonImage)
	u.refused(run, 125, "exit 9", "42-went-wrong")
	equal(t, u.Paddock("adapters", "build", u.shell).Code, 125)
}

func TestOfflineBuild(t *testing.T) {
	for _, offline := range []bool{true, false} {
		t.Run(fmt.Sprint(offline), func(t *testing.T) {
			u := newUser(t)
			s := newSite(t, hello)
			// Some builders share the test's loopback, and the others have an interface of their own.
			u.building(fmt.Sprintf(`{base: BASE, install: [": ID; ip -o link show up | cut -d' ' -f2 >/saw; wget -Y off -qO- http://127.0.0.1:%d/ >>/saw; true"]}`, s.port))
			_, saw := u.sh("cat /saw", fmt.Sprint("--offline-build=", offline))
			if (saw == "lo:\n" || saw == "") != offline {
				t.Errorf("the step saw %q", saw)
			}
		})
	}
}

func TestPullReportsProgressOnce(t *testing.T) {
	u := newUser(t)
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	repository := server.Listener.Addr().String() + "/" + unique()
	u.removeImagesLater(repository)
	pushed, err := random.Image(1<<20, 1)
	check(t, err)
	config, err := pushed.ConfigFile()
	check(t, err)
	config.OS, config.Architecture = "linux", runtime.GOARCH
	pushed, err = mutate.ConfigFile(pushed, config)
	check(t, err)
	ref, err := name.ParseReference(repository + ":v1")
	check(t, err)
	check(t, remote.Write(ref, pushed))

	args := []string{"--mount", testrig.Binary(t, "paddock-echo") + ":/bin/paddock-echo", "echo", "hi", "--image"}
	u.refused(u.Run(append(args, repository+":absent")...), 125, "no such image")
	equal(t, progress(u.Run(append(args, repository+":v1")...).Want(event.Success, ""), "pull") > 0, true)
	server.Close()
	equal(t, progress(u.Run(append(args, repository+":v1")...).Want(event.Success, ""), "pull"), 0)
}

func TestTheGateCoversWhatIsBuiltAndRun(t *testing.T) {
	u := newUser(t)
	id := unique()
	u.removeImagesLater("localhost/paddock/" + id)
	text, dockerfile := adapter(id, "build: {dockerfile: image/Dockerfile}"), "FROM "+busybox(t)+"\nCOPY made /made\n"
	u.Write(u.Repo, "adapters/tool.yaml", text)
	u.Write(u.Repo, "image/Dockerfile", dockerfile)
	u.shell = id
	for _, change := range []struct{ file, content, shown string }{
		{"image/made", "one", "COPY made /made"},
		{"adapters/tool.yaml", strings.Replace(text, "[sh, -c", "[ash, -c", 1), "ash"},
		{"image/Dockerfile", dockerfile + "ENV ADDED=1\n", "ENV ADDED=1"},
		{"image/made", "two", "made"},
	} {
		u.Write(u.Repo, change.file, change.content)
		unchanged := freeze(t, u.Repo)
		u.refused(u.start("true").Wait(), 2, "paddock adapters approve")
		equal(t, u.Paddock("adapters", "build", id).Code, 2)
		shown := u.Must("adapters", "approve", "--yes", id)
		if change.content != "one" {
			_, shown, _ = strings.Cut(shown, "Changed since you approved it")
		}
		holds(t, shown, change.shown)
		unchanged()
	}
	u.Write(u.Repo, "image/unused", "not copied")
	u.Write(u.Repo, "adapters/tool.yaml", strings.Replace(read(t, u.Repo, "adapters/tool.yaml"), "type: delta", "type: piece", 1))
	_, out := u.sh(`cat /made; echo $ADDED`)
	equal(t, out, "two1\n")
}
