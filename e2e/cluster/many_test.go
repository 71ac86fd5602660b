package cluster

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
	"github.com/paddock-run/paddock/plugin"
)

// It is not parallel, since its pods ask for most of a small node.
func TestTwentyRunsAtOnceThroughOnePlugin(t *testing.T) {
	const count = 20
	testrig.Cluster(t)
	w := world.New(t)
	// The site answers nobody until every harness has asked, so all of them are running together.
	var arrived atomic.Int32
	everyone := make(chan struct{})
	port := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if arrived.Add(1) == count {
			close(everyone)
		}
		select {
		case <-everyone:
			fmt.Fprintln(w, "for", r.URL.Path)
		case <-r.Context().Done():
		}
	}))

	t.Setenv("KUBECONFIG", w.Namespace.Kubeconfig)
	var stderr strings.Builder
	client, err := plugin.Start(plugin.Options{Path: testrig.Binary(t, "paddock"), StateDir: w.State, Stderr: &stderr})
	must(t, err)
	defer client.Close()
	req := plugin.Request{
		Adapter: w.Shell(""), Repo: w.Repo, Runtime: "kubernetes", Kubernetes: request.Kubernetes{InitImage: testrig.InitImage(t)},
		Allow: []string{fmt.Sprint("site.test:", port)}, AddHosts: map[string]string{"site.test": "127.0.0.1"}, Timeout: request.Duration(5 * time.Minute),
	}
	var runs []*plugin.Run
	for i := range count {
		req.Task = fmt.Sprintf(`wget -qO page.txt http://site.test:%d/%d && finish done`, port, i)
		run, err := client.Run(t.Context(), req)
		must(t, err)
		runs = append(runs, run)
	}

	for i, run := range runs {
		var result *event.Result
		for e, err := range run.Events() {
			must(t, err)
			result, _ = e.Body.(*event.Result)
		}
		if result == nil || result.Status != event.Success || result.Changes.Files != 1 || !result.Changes.AsOf.IsZero() {
			t.Fatalf("run %d, with %d at the site: %+v", i, arrived.Load(), result)
		}
		var diff strings.Builder
		must(t, client.Diff(t.Context(), run.ID, &diff))
		wantText(t, diff.String(), fmt.Sprintf("+for /%d\n", i))
	}
	wantNothingLeft(t, w)
	if client.Close(); stderr.Len() > 0 {
		t.Errorf("the plugin printed: %s", &stderr)
	}
}
