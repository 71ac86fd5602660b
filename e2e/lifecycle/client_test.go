package lifecycle

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	goplugin "github.com/hashicorp/go-plugin"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
	"github.com/paddock-run/paddock/plugin"
)

func TestChecksum(t *testing.T) {
	t.Parallel()
	options := plugin.Options{Path: testrig.Binary(t, "paddock"), StateDir: world.WithoutEngine(t).State}
	program, err := os.ReadFile(options.Path)
	must(t, err)
	sum := sha256.Sum256(program)
	options.SHA256 = sum[:]
	client, err := plugin.Start(options)
	must(t, err)
	client.Close()
	sum[0]++
	if _, err := plugin.Start(options); !errors.Is(err, goplugin.ErrChecksumsDoNotMatch) {
		t.Errorf("with a wrong checksum: %v", err)
	}
}

func TestManyRunsAtOnce(t *testing.T) {
	u := newUser(t)
	client, gate := u.client(), testrig.TempDir(t)
	var runs []*plugin.Run
	for i := range 6 {
		req := u.request(`echo $N > $N.txt; say ready; until [ -e /gate/open ]; do sleep 0.2; done; finish $N`)
		req.Env, req.Mounts = map[string]string{"N": fmt.Sprint(i)}, []plugin.Mount{{Source: gate, Target: "/gate"}}
		runs = append(runs, u.start(client, req))
	}
	for _, run := range runs {
		awaitReady(t, run)
	}
	must(t, client.Cancel(t.Context(), runs[0].ID))
	_, result := follow(t, runs[0].Events(), func() {})
	wantResult(t, result, event.Cancelled, event.ReasonCancelled)
	u.Write(gate, "open", "")
	for i := 1; i < len(runs); i++ {
		_, result := follow(t, runs[i].Events(), func() {})
		wantResult(t, result, event.Success, "")
		if result.Output != fmt.Sprint(i) || result.Changes.Files != 1 {
			t.Errorf("run %d: %+v", i, result)
		}
		wantText(t, diffOf(t, client, runs[i].ID), fmt.Sprintf("b/%d.txt", i))
	}
}

func TestNoSizeMeetsTheMessageLimit(t *testing.T) {
	u := newUser(t)
	u.editShell(`eval "$(cat)"`, `cat > task.txt; printf '{"type":"done","text":"'; tr -d '\n' < task.txt; echo '"}'`)
	client := u.client()
	const lines = 5 << 10
	line := strings.Repeat("x", 1<<10) + "\n"
	run := u.start(client, u.request(strings.Repeat(line, lines)))
	_, result := follow(t, run.Events(), func() {})
	wantResult(t, result, event.Success, "")
	info, err := client.Get(t.Context(), run.ID)
	must(t, err)
	if result.Output != strings.Repeat("x", lines<<10) || info.Result.Output != result.Output {
		t.Errorf("the answer has %d bytes, and %d when stored", len(result.Output), len(info.Result.Output))
	}
	if got := strings.Count(diffOf(t, client, run.ID), "+"+line); got != lines {
		t.Errorf("the diff has %d lines, want %d", got, lines)
	}
}

func TestStalledReaderLosesNothing(t *testing.T) {
	u := newUser(t)
	client := u.client()
	// More than gRPC's largest window, so a plugin that waited for the reader would go idle.
	const count = 2500
	req := u.request(fmt.Sprintf(`say ready; pad=$(printf %%08000d 0); for i in $(seq %d); do say $i $pad; done; finish done`, count))
	req.IdleTimeout = plugin.Duration(hangTime / 2)
	run := u.start(client, req)
	events, result := follow(t, run.Events(), func() {
		eventually(t, "the run ends unread", func() bool {
			info, err := client.Get(t.Context(), run.ID)
			must(t, err)
			return info.Result != nil
		})
	})
	wantResult(t, result, event.Success, "")
	seen := 0
	for _, e := range events {
		if message, ok := e.Body.(*event.Message); ok && strings.HasPrefix(message.Text, fmt.Sprint(seen+1, " ")) {
			seen++
		}
	}
	if seen != count {
		t.Errorf("%d messages in order, want %d", seen, count)
	}
}

func wantError(t *testing.T, err, class error, text string) {
	t.Helper()
	if !errors.Is(err, class) || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "rpc error") {
		t.Errorf("got %v, want %q with %q", err, class, text)
	}
}

func TestStoredRuns(t *testing.T) {
	u := newUser(t)
	client, ctx := u.client(), t.Context()
	req := u.request("say one; say two; finish done")
	req.Labels = map[string]string{"job": "a"}
	ended := u.start(client, req)
	events, _ := follow(t, ended.Events(), func() {})
	going := u.start(client, u.request(forever))

	other := u.client()
	for _, from := range []int{0, 2, len(events), len(events) + 1} {
		replayed := []event.Event{}
		for e, err := range other.Events(ctx, ended.ID[:8], uint64(from)) {
			must(t, err)
			replayed = append(replayed, e)
		}
		if !reflect.DeepEqual(replayed, events[max(from, 1)-1:]) {
			t.Errorf("from %d: %+v", from, replayed)
		}
	}

	all, err := other.List(ctx, nil)
	if must(t, err); len(all) != 2 || all[0].ID != going.ID || all[0].Result != nil || all[1].Result.Output != "done" {
		t.Errorf("all runs: %+v", all)
	}
	labelled, err := other.List(ctx, req.Labels)
	if must(t, err); len(labelled) != 1 || labelled[0].ID != ended.ID {
		t.Errorf("labelled runs: %+v", labelled)
	}
	last, err := other.Get(ctx, "last")
	if must(t, err); last.ID != going.ID {
		t.Errorf("the last run: %+v", last)
	}

	wantError(t, other.Remove(ctx, going.ID), plugin.ErrActive, "still going")
	wantError(t, other.Diff(ctx, going.ID, io.Discard), plugin.ErrActive, "still going")
	wantError(t, other.Artifact(ctx, ended.ID, "run.json", io.Discard), plugin.ErrNotFound, "has no")
	must(t, other.Remove(ctx, ended.ID))
	_, err = other.Get(ctx, ended.ID)
	wantError(t, err, plugin.ErrNotFound, ended.ID)
	if left, _ := filepath.Glob(filepath.Join(u.State, "*", ended.ID)); len(left) > 0 {
		t.Errorf("left after Remove: %v", left)
	}
}

func TestErrorsKeepTheirClass(t *testing.T) {
	t.Parallel()
	w := world.WithoutEngine(t)
	u := &user{w, t, w.Shell("")}
	client := u.client()
	source, err := os.ReadFile(u.shell)
	must(t, err)
	unapproved := u.Write(u.Home, "other.yaml", strings.Replace(string(source), "id: shell", "id: other", 1))
	request := func() plugin.Request {
		req := u.request("finish done")
		req.Caller.Home, req.Caller.Engine.Runtime, req.Caller.Engine.Host = u.Home, "docker", u.Env["DOCKER_HOST"]
		return req
	}
	for _, c := range []struct {
		change func(*plugin.Request)
		class  error
		text   string
	}{
		{func(r *plugin.Request) { r.Task = " " }, plugin.ErrInvalid, "empty"},
		{func(r *plugin.Request) { r.Task = strings.Repeat("x", 9<<20) }, plugin.ErrInvalid, "over 8 MiB"},
		{func(r *plugin.Request) { r.Adapter = "absent" }, plugin.ErrInvalid, "absent"},
		{func(r *plugin.Request) { r.Adapter = unapproved }, plugin.ErrNotApproved, "approve"},
		{func(r *plugin.Request) { r.MemoryBytes = 512 }, plugin.ErrInvalid, "give it a unit"},
		{func(r *plugin.Request) { r.Env = map[string]string{"NAME": "\xff"} }, plugin.ErrInvalid, "NAME is not UTF-8"},
		{func(r *plugin.Request) { r.OutputSchema = []byte("type: object") }, plugin.ErrInvalid, "schema is not JSON"},
		{func(r *plugin.Request) { r.OutputSchema = []byte{} }, plugin.ErrInvalid, "schema is not JSON"},
		{func(r *plugin.Request) { r.OutputSchema = []byte(`{"$ref":"other.json"}`) }, plugin.ErrInvalid, "self-contained"},
	} {
		req := request()
		c.change(&req)
		_, err := client.Run(t.Context(), req)
		wantError(t, err, c.class, c.text)
	}
	wantError(t, client.PrepareImage(t.Context(), request(), nil), plugin.ErrSandbox, "absent.sock")
	wantError(t, client.Cancel(t.Context(), "last"), plugin.ErrNotFound, "last") // so no refusal made a run
}

func TestExampleHost(t *testing.T) {
	u := newUser(t)
	u.Env["PATH"] = filepath.Dir(testrig.Binary(t, "paddock")) + ":" + u.Env["PATH"]
	host := exec.Command(testrig.Binary(t, "host"), u.shell, "say hello; finish done")
	host.Dir, host.Env = u.Repo, u.Command().Env
	output, err := host.CombinedOutput()
	wantText(t, string(output), `"text":"hello"`, `"status":"success"`)
	must(t, err)
}
