package kubernetes

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientconfig "k8s.io/client-go/tools/clientcmd/api"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/internal/testrig"
)

const (
	hangTime   = 2 * time.Minute
	restricted = "pod-security.kubernetes.io/enforce=restricted"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "5") // these tests mostly wait for the kubelet
	m.Run()
}

// rig is a namespace of the test's own, and the administrator's connection to it.
type rig struct {
	*Runtime
	testrig.Namespace
	t *testing.T
}

func newRig(t *testing.T, labels ...string) rig {
	testrig.Cluster(t)
	t.Parallel()
	n := testrig.NewNamespace(t, labels...)
	return rig{connect(t, n.Kubeconfig), n, t}
}

func connect(t *testing.T, kubeconfig string) *Runtime {
	t.Helper()
	r, err := Connect(t.Context(), container.Endpoint{Kubeconfig: kubeconfig})
	must(t, err)
	t.Cleanup(func() { must(t, r.Close()) })
	return r
}

// edited is a copy of the kubeconfig, changed.
func (r rig) edited(change func(*clientconfig.Cluster, *clientconfig.AuthInfo)) string {
	config, err := clientcmd.LoadFromFile(r.Kubeconfig)
	must(r.t, err)
	current := config.Contexts[config.CurrentContext]
	change(config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo])
	file := filepath.Join(r.t.TempDir(), "kubeconfig")
	must(r.t, clientcmd.WriteToFile(*config, file))
	return file
}

func (r rig) spec(script string) container.Spec {
	return container.Spec{
		Name: "paddock-" + strings.ToLower(rand.Text()[:12]), Image: testrig.BusyboxImage(r.t), Command: []string{"sh", "-c", script},
		UID: 65532, GID: 65532, Copy: true, Pod: container.Pod{InitImage: testrig.InitImage(r.t)},
	}
}

func (r rig) context() context.Context {
	ctx, cancel := context.WithTimeout(r.t.Context(), hangTime)
	r.t.Cleanup(cancel)
	return ctx
}

func (r rig) start(spec container.Spec) container.Container {
	r.t.Helper()
	c, err := r.Start(r.context(), spec)
	must(r.t, err)
	r.t.Cleanup(func() { _ = c.Remove(context.Background()) })
	return c
}

func (r rig) wait(c container.Container) container.Exit {
	r.t.Helper()
	exit, err := c.Wait(r.context())
	must(r.t, err)
	return exit
}

// refused wants Start to fail with this kind of error, if one is given, and these words, and to leave no pod.
func (r rig) refused(spec container.Spec, kind error, words ...string) {
	r.t.Helper()
	c, err := r.Start(r.context(), spec)
	if err == nil {
		must(r.t, c.Remove(r.context()))
	}
	wantError(r.t, err, kind, words...)
	if left := r.left(); len(left) > 0 {
		r.t.Errorf("the pod %s was left", left[0].Name)
	}
}

func (r rig) left() []core.Pod {
	r.t.Helper()
	var list core.PodList
	must(r.t, r.do(r.context(), r.pods("GET"), &list))
	return list.Items
}

func (r rig) pod(name string) *core.Pod {
	r.t.Helper()
	p, err := r.findPod(r.context(), name)
	must(r.t, err)
	return p
}

func (r rig) eventually(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(2 * hangTime); !holds(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("never happened: %s", what)
		}
	}
}

func (r rig) awaitFinished(name string) {
	r.t.Helper()
	r.eventually(name+" finishes", func() bool { return finished(r.pod(name)) })
}

// echoes checks a container that runs cat.
func echoes(t *testing.T, c container.Container, text string) {
	t.Helper()
	_, err := io.WriteString(c.Stream(), text)
	must(t, err)
	got := make([]byte, len(text))
	_, err = io.ReadFull(c.Stream(), got)
	if must(t, err); string(got) != text {
		t.Fatalf("got %q, want %q", got, text)
	}
}

// cable is a way to the API server that a test can break.
type cable struct {
	listener net.Listener
	silent   atomic.Bool // nothing passes, and nothing closes
	mu       sync.Mutex
	conns    []net.Conn
}

// cabled is the same rig, with a runtime that connects through a cable.
func (r rig) cabled() (rig, *cable) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(r.t, err)
	c, server := &cable{listener: listener}, strings.TrimPrefix(r.config.Host, "https://")
	r.t.Cleanup(c.unplug)
	carry := func(to, from net.Conn) {
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			if c.silent.Load() {
				return
			}
			if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
				to.Close()
				return
			}
		}
	}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if far, err := net.Dial("tcp", server); err == nil {
				c.mu.Lock()
				c.conns = append(c.conns, near, far)
				c.mu.Unlock()
				go carry(near, far)
				go carry(far, near)
			}
		}
	}()
	r.Runtime = connect(r.t, r.edited(func(cluster *clientconfig.Cluster, _ *clientconfig.AuthInfo) {
		cluster.Server = "https://" + listener.Addr().String()
	}))
	return r, c
}

// cut closes so many of the oldest connections. The first carries every request but exec.
func (c *cable) cut(count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns[:min(2*count, len(c.conns))] {
		conn.Close()
	}
}

func (c *cable) unplug() {
	c.listener.Close()
	c.cut(1000)
}

func manifest(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join("../../deploy/kubernetes", name))
	must(t, err)
	return string(text)
}

func wantError(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || kind == nil && errors.Is(err, container.ErrUnavailable) {
		t.Fatalf("got %v, want an error of the kind %v", err, kind)
	}
	t.Log(err)
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q lacks %q", err, word)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
