package cluster

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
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
	port := testrig.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if arrived.Add(1) == count {
			close(everyone)
		}
		select {
		case <-everyone:
			fmt.Fprintln(w, "for", r.URL.Path)
		case <-r.Context().Done():
		}
	})

	t.Setenv("KUBECONFIG", w.Namespace.Kubeconfig)
	client := w.Client()
	req := plugin.Request{
		Adapter: w.Shell(""), Repo: w.Repo, Runtime: "kubernetes", Kubernetes: request.Kubernetes{InitImage: testrig.InitImage(t)},
		Allow: []string{fmt.Sprint("site.test:", port)}, AddHosts: map[string]string{"site.test": "127.0.0.1"}, Timeout: request.Duration(5 * time.Minute),
	}
	var runs []*plugin.Run
	for i := range count {
		req.Task = fmt.Sprintf(`wget -qO page.txt http://site.test:%d/%d && finish done`, port, i)
		runs = append(runs, client.Start(req))
	}

	for i, run := range runs {
		_, result := world.Follow(t, run.Events(), nil)
		if result.Status != event.Success || result.Changes.Files != 1 || !result.Changes.AsOf.IsZero() {
			t.Fatalf("run %d, with %d at the site: %+v", i, arrived.Load(), result)
		}
		assert.Contains(t, client.DiffOf(run.ID), fmt.Sprintf("+for /%d\n", i))
	}
	wantNothingLeft(t, w)
}
