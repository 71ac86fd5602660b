package sandbox

import (
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// unique is a name that no earlier test has left in the engine or its cache.
func unique() string { return "t" + strings.ToLower(rand.Text()) }

// building approves an adapter with this build, in which BASE is busybox and ID is the id returned.
func building(t *testing.T, w *world.World, build string) string {
	t.Helper()
	id := unique()
	w.Engine.RemoveImagesLater(t, "localhost/paddock/"+id)
	w.Adapter = w.Approve(adapter(id, "build: "+strings.NewReplacer("BASE", w.Image(), "ID", id).Replace(build)))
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
	t.Parallel()
	for form, build := range map[string]string{
		"base":       `{base: BASE, install: ["echo ID >/made"]}`,
		"inline":     `{dockerfile_inline: "FROM BASE\nRUN echo ID >/made\nENV FROM_IMAGE=yes"}`,
		"dockerfile": `{dockerfile: image/Dockerfile}`,
	} {
		t.Run(form, func(t *testing.T) {
			w := world.Parallel(t)
			content := unique()
			w.Write(w.Repo, "image/Dockerfile", "FROM "+w.Image()+"\nCOPY made /made\n")
			w.Write(w.Repo, "image/made", content+"\n")
			id := building(t, w, build)
			want := map[string]string{"base": id + "\n", "inline": id + "\nyes", "dockerfile": content + "\n"}[form]
			const look = `cat /made; printf %s "$FROM_IMAGE"`
			first, second := w.StartScript(look), w.StartScript(look)
			assert.Equal(t, first.Printed(), want)
			assert.Equal(t, second.Printed(), want)
			if (progress(first, "build") > 1) == (progress(second, "build") > 1) { // the one that waits may say so
				t.Errorf("exactly one of two runs should build:\n%s\n%s", first, second)
			}
			later, _ := w.Script(look)
			assert.Equal(t, progress(later, "build"), 0)
			assert.Equal(t, world.Bodies[*event.Started](later)[0].Image, world.Bodies[*event.Started](first)[0].Image)
		})
	}
}

func TestAFailedBuildShowsItsStepAndOutput(t *testing.T) {
	w := world.Parallel(t)
	building(t, w, `{base: BASE, install: ["echo ID $((6*7))-went-wrong; exit 9"]}`)
	run := w.StartScript("true").Wait().Want(event.Failure, event.ReasonImage)
	refused(t, w, run, 125, "exit 9", "42-went-wrong")
	assert.Equal(t, w.Paddock("adapters", "build", w.Adapter).Code, 125)
}

func TestOfflineBuild(t *testing.T) {
	t.Parallel()
	for _, offline := range []bool{true, false} {
		t.Run(fmt.Sprint(offline), func(t *testing.T) {
			w := world.Parallel(t)
			s := newSite(t, hello)
			// Some builders share the test's loopback, and the others have an interface of their own.
			building(t, w, fmt.Sprintf(`{base: BASE, install: [": ID; ip -o link show up | cut -d' ' -f2 >/saw; wget -Y off -qO- http://127.0.0.1:%d/ >>/saw; true"]}`, s.port))
			_, saw := w.Script("cat /saw", fmt.Sprint("--offline-build=", offline))
			if (saw == "lo:\n" || saw == "") != offline {
				t.Errorf("the step saw %q", saw)
			}
		})
	}
}

func TestPullReportsProgressOnce(t *testing.T) {
	w := world.Parallel(t)
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	repository := server.Listener.Addr().String() + "/" + unique()
	w.Engine.RemoveImagesLater(t, repository)
	pushed, err := random.Image(1<<20, 1)
	assert.NoError(t, err)
	config, err := pushed.ConfigFile()
	assert.NoError(t, err)
	config.OS, config.Architecture = "linux", runtime.GOARCH
	pushed, err = mutate.ConfigFile(pushed, config)
	assert.NoError(t, err)
	ref, err := name.ParseReference(repository + ":v1")
	assert.NoError(t, err)
	assert.NoError(t, remote.Write(ref, pushed))

	args := []string{"--mount", testrig.Binary(t, "paddock-echo") + ":/bin/paddock-echo", "echo", "hi", "--image"}
	refused(t, w, w.Run(append(args, repository+":absent")...), 125, "no such image")
	assert.Equal(t, progress(w.Run(append(args, repository+":v1")...).Want(event.Success, ""), "pull") > 0, true)
	server.Close()
	assert.Equal(t, progress(w.Run(append(args, repository+":v1")...).Want(event.Success, ""), "pull"), 0)
}

func TestTheGateCoversWhatIsBuiltAndRun(t *testing.T) {
	w := world.Parallel(t)
	id := unique()
	w.Engine.RemoveImagesLater(t, "localhost/paddock/"+id)
	text, dockerfile := adapter(id, "build: {dockerfile: image/Dockerfile}"), "FROM "+w.Image()+"\nCOPY made /made\n"
	w.Write(w.Repo, "adapters/tool.yaml", text)
	w.Write(w.Repo, "image/Dockerfile", dockerfile)
	w.Adapter = id
	for _, change := range []struct{ file, content, shown string }{
		{"image/made", "one", "COPY made /made"},
		{"adapters/tool.yaml", strings.Replace(text, "[sh, -c", "[ash, -c", 1), "ash"},
		{"image/Dockerfile", dockerfile + "ENV ADDED=1\n", "ENV ADDED=1"},
		{"image/made", "two", "made"},
	} {
		w.Write(w.Repo, change.file, change.content)
		unchanged := assert.Freeze(t, w.Repo)
		refused(t, w, w.StartScript("true").Wait(), 2, "paddock adapters approve")
		assert.Equal(t, w.Paddock("adapters", "build", id).Code, 2)
		shown := w.Must("adapters", "approve", "--yes", id)
		if change.content != "one" {
			_, shown, _ = strings.Cut(shown, "Changed since you approved it")
		}
		assert.Contains(t, shown, change.shown)
		unchanged()
	}
	w.Write(w.Repo, "image/unused", "not copied")
	w.Write(w.Repo, "adapters/tool.yaml", strings.Replace(assert.Read(t, w.Repo, "adapters/tool.yaml"), "type: delta", "type: piece", 1))
	_, out := w.Script(`cat /made; echo $ADDED`)
	assert.Equal(t, out, "two1\n")
}
