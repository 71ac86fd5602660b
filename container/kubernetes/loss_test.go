package kubernetes

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/internal/guest/pod"
	"github.com/paddock-run/paddock/internal/link"
	"github.com/paddock-run/paddock/internal/testrig"
)

// The command here stands for init: it ends by itself, while the relay is blocked writing to nobody.
func TestAPodFinishesAfterASilentLoss(t *testing.T) {
	r := newRig(t)
	far, cable := r.cabled()
	spec := r.spec("cat /dev/zero & sleep 8")
	far.start(spec)
	defer cable.unplug()
	cable.silent.Store(true)
	r.awaitFinished(spec.Name)
}

func TestInitsLeaseEndsThePod(t *testing.T) {
	testrig.Slow(t)
	r := newRig(t)
	far, cable := r.cabled()
	spec := r.spec("")
	spec.Command = []string{"/init"}
	spec.Mounts = []container.Mount{{Source: testrig.Binary(t, "paddock-init"), Target: "/init", ReadOnly: true}}
	far.start(spec)
	defer cable.unplug()
	cable.silent.Store(true)
	r.awaitFinished(spec.Name)
	if end := status(r.pod(spec.Name), sandboxName).State.Terminated; end.ExitCode != link.SilentStatus {
		t.Errorf("got %+v", end)
	}
}

func TestEveryRoleGivesUp(t *testing.T) {
	testrig.Cluster(t)
	t.Parallel()
	for step, name := range []string{"nobody comes", "the files stop coming", "no relay comes"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			spec := r.spec("cat")
			r.waits.role = time.Second
			want := r.runPod(spec, false)
			if step > 0 {
				want.Spec.InitContainers[1].Command = pod.Hold(time.Hour, false)
			}
			p, err := r.create(r.context(), want, false)
			must(t, err)
			w := r.watch(p)
			defer w.stop()
			if step > 0 {
				_, err = r.await(r.context(), spec, w, loadName)
				must(t, err)
			}
			switch step {
			case 1:
				defer r.exec(p, loadName, pod.Unpack(time.Second)).abort()
			case 2:
				r.waits.role = hangTime
				must(t, r.load(r.context(), spec, w))
			}
			r.awaitFinished(spec.Name)
		})
	}
}

func TestARunOutlivesItsWatch(t *testing.T) {
	r, cable := newRig(t).cabled()
	c := r.start(r.spec("head -c 10; exit 7"))
	cable.cut(1)
	echoes(t, c, "still here")
	if exit := r.wait(c); exit != (container.Exit{Code: 7}) {
		t.Errorf("got %+v", exit)
	}
}

func TestALostAPIServer(t *testing.T) {
	r, cable := newRig(t).cabled()
	c := r.start(r.spec("cat"))
	cable.unplug()
	_, err := c.Wait(r.context())
	wantError(t, err, container.ErrUnavailable, r.config.Host)
	_, err = r.Start(r.context(), r.spec("cat"))
	wantError(t, err, container.ErrUnavailable)
}

func TestCollection(t *testing.T) {
	r := newRig(t)
	// Two pods of a dead plugin, one that it left unscheduled. Then three to keep: a live plugin's two, and a stranger's.
	dead, stuck, waiting, stranger := r.spec(""), r.spec(""), r.spec(""), r.spec("")
	stuck.Pod.NodeSelector, stuck.Pod.ScheduleTimeout = map[string]string{"pool": "absent"}, time.Nanosecond
	waiting.Pod.NodeSelector, waiting.Pod.ScheduleTimeout = stuck.Pod.NodeSelector, time.Hour
	r.waits.role = time.Nanosecond
	for _, spec := range []container.Spec{dead, stuck, waiting, stranger} {
		p := r.runPod(spec, true)
		if p.Spec.InitContainers[0].Command = pod.Hold(time.Nanosecond, false); spec.Name == stranger.Name {
			delete(p.Labels, labelID)
		}
		_, err := r.create(r.context(), p, false)
		must(t, err)
	}
	r.eventually("two finish", func() bool {
		count := 0
		for _, p := range r.left() {
			if finished(&p) {
				count++
			}
		}
		return count == 2
	})
	must(t, r.collect(r.context()))
	if len(r.left()) != 4 {
		t.Fatal("a pod was collected while its plugin might still want its status")
	}

	next := r
	next.Runtime = connect(t, r.Kubeconfig)
	next.waits.collect = -time.Second // the cluster tells its time in whole seconds
	live := next.start(r.spec("cat"))
	r.eventually("Start collects", func() bool { return r.pod(dead.Name) == nil && r.pod(stuck.Name) == nil })
	must(t, next.collect(r.context()))
	echoes(t, live, "alive")
	if found, err := r.RemoveContainer(r.context(), stranger.Name); found || err != nil || len(r.left()) != 3 {
		t.Errorf("a stranger's pod: found %v, %v; %d pods are left", found, err, len(r.left()))
	}
}

func TestRemoveContainerStopsTheSandboxFirst(t *testing.T) {
	r := newRig(t)
	spec := r.spec("exec sleep 1000")
	c := r.start(spec)
	for _, want := range []bool{true, false} {
		if found, err := r.RemoveContainer(r.context(), spec.Name); found != want || err != nil || len(r.left()) > 0 {
			t.Fatalf("found %v, %v", found, err)
		}
	}
	wantError(t, r.wait(c).Taken, container.ErrDeleted)
	if v, _ := c.(*running).watcher.current(); status(v.pod, sandboxName).State.Terminated == nil {
		t.Error("the pod's object went while its sandbox ran")
	}
}

// No kubelet answers for this node, so nothing says that the sandbox has stopped.
func TestAPodOnALostNodeKeepsItsPolicy(t *testing.T) {
	r := newRig(t)
	r.waits.stop = time.Second
	for _, fenced := range []bool{true, false} {
		want := r.runPod(r.spec("cat"), fenced)
		want.Spec.NodeName = "lost-" + r.Name
		_, err := r.create(r.context(), want, false)
		must(t, err)
		_, err = r.RemoveContainer(r.context(), want.Name)
		must(t, err)
		if p := r.pod(want.Name); fenced != (p != nil) || fenced && p.DeletionTimestamp == nil {
			t.Errorf("fenced: %v; kept: %v", fenced, p != nil)
		}
	}
}

// An exec to a lost node is never answered, and the cluster then takes the pod away.
func TestAStartEndsWithItsPod(t *testing.T) {
	r := newRig(t)
	spec := r.spec("cat")
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer mute.Close()
	r.config.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: mute.Addr().String()}) // only an exec connects anew
	go func() {
		if conn, err := mute.Accept(); err == nil {
			t.Cleanup(func() { conn.Close() })
			_ = r.do(t.Context(), r.pods("DELETE").Name(spec.Name), nil)
		}
	}()
	ctx, cancel := context.WithTimeout(t.Context(), 40*time.Second)
	defer cancel()
	_, err = r.Start(ctx, spec)
	wantError(t, err, container.ErrDeleted)
}

// Here the cluster's clock is an hour behind, so by this machine's every pod looks abandoned.
func TestCollectionGoesByTheClustersClock(t *testing.T) {
	now := time.Now().Add(-time.Hour).UTC()
	var deleted []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Date", now.Format(http.TimeFormat))
		w.Header().Set("Content-Type", "application/json")
		const unscheduled = `{"metadata": {"name": %q, "creationTimestamp": %q, "annotations": {"` + timeoutAnnotation + `": "2m"}}}`
		if request.Method == "DELETE" {
			deleted = append(deleted, path.Base(request.URL.Path))
		}
		fmt.Fprintf(w, `{"gitVersion": "v1", "apiVersion": "v1", "kind": "PodList", "items": [`+unscheduled+","+unscheduled+`]}`,
			"new", now.Format(time.RFC3339), "old", now.Add(-time.Hour).Format(time.RFC3339))
	}))
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	const config = "{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}"
	must(t, os.WriteFile(kubeconfig, fmt.Appendf([]byte("---\n"), config, server.URL), 0o600))
	err := connect(t, kubeconfig).collect(t.Context())
	server.Close()
	if must(t, err); !slices.Equal(deleted, []string{"old"}) {
		t.Errorf("deleted %q", deleted)
	}
}
