package conformance

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/internal/testrig"
)

func (s *suite) info(t *testing.T) {
	info := s.engine.Info()
	equal(t, "name", info.Name, s.rig.Runtime)
	equal(t, "rootless", info.Rootless, s.rig.Rootless)
	equal(t, "architecture", info.Arch, runtime.GOARCH)
	if info.Remote && !s.rig.Copied {
		t.Error("an engine that shares the test's files is called remote")
	}
	if s.onCluster() { // whose storage and cgroups are each node's own
		if !info.Remote || info.Version == "" || info.Socket != "" {
			t.Errorf("want a version, and no part of this machine: %+v", info)
		}
		return
	}
	equal(t, "socket", "unix://"+info.Socket, s.rig.Host)
	if info.Version == "" || info.StorageDriver == "" || info.CgroupVersion == 0 {
		t.Errorf("incomplete: %+v", info)
	}
}

func (s *suite) bulkData(t *testing.T) {
	stream := s.start(t, s.spec("cat")).Stream()
	sent, received := make([]byte, 64<<20), make([]byte, 64<<20)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(sent)
	began := time.Now()
	written := make(chan error, 1)
	go func() {
		_, err := stream.Write(sent)
		written <- err
	}()
	_, err := io.ReadFull(stream, received)
	must(t, errors.Join(err, <-written))
	t.Logf("%.0f MB/s each way", float64(len(sent))/1e6/time.Since(began).Seconds())
	equal(t, "the same bytes came back", bytes.Equal(sent, received), true)
}

func (s *suite) detachKeys(t *testing.T) {
	stream := s.start(t, s.spec("cat")).Stream()
	// Each byte is written once the one before has come back, so it is a read of its own.
	for _, b := range []byte("a\x10\x11\r\n\x00\x03\x04z") {
		_, err := stream.Write([]byte{b})
		must(t, err)
		echo := make([]byte, 1)
		_, err = io.ReadFull(stream, echo)
		must(t, err)
		equal(t, "echo", echo[0], b)
	}
}

func (s *suite) exitCodeAndStderr(t *testing.T) {
	for _, code := range []int{0, 7, 137} {
		spec := s.spec("exit", fmt.Sprint(code), "last words")
		c := s.start(t, spec)
		want := container.Exit{Code: code, Stderr: "last words"}
		equal(t, "exit", wait(t, c), want)
		s.awaitEnd(t, spec)
		equal(t, "exit, once the container is gone", wait(t, c), want)
		stdout, err := io.ReadAll(c.Stream())
		must(t, err)
		equal(t, "stdout", string(stdout), "")
	}
}

func (s *suite) endOfStdin(t *testing.T) {
	spec := s.spec("serve")
	c := s.start(t, spec)
	enter(c).do(t, "read", "/marker")
	must(t, c.Stream().Close())
	equal(t, "exit", wait(t, c), container.Exit{})
	s.awaitEnd(t, spec)
}

// doomedHost holds a spec, and makes the test binary a host that starts it and waits to be killed.
const doomedHost = "PADDOCK_CONFORMANCE_SPEC"

const doomedNamespace = "PADDOCK_CONFORMANCE_NAMESPACE"

func (s *suite) beDoomedHost(t *testing.T, encoded string) {
	var spec container.Spec
	must(t, json.Unmarshal([]byte(encoded), &spec))
	enter(s.start(t, spec)).do(t, "read", "/marker")
	fmt.Println("running")
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func (s *suite) killedHost(t *testing.T) {
	spec := s.spec("serve")
	encoded, err := json.Marshal(spec)
	must(t, err)
	self, err := os.Executable()
	must(t, err)
	test, _, _ := strings.Cut(t.Name(), "/")
	host := exec.CommandContext(t.Context(), self, "-test.run=^"+test+"$")
	host.Env = append(os.Environ(), doomedHost+"="+string(encoded), doomedNamespace+"="+s.namespace)
	_, err = host.StdinPipe()
	must(t, err)
	stdout, err := host.StdoutPipe()
	must(t, err)
	must(t, host.Start())
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	equal(t, "the host said", line, "running\n")
	equal(t, "the container exists", s.exists(t, spec), true)
	must(t, host.Process.Kill())
	_ = host.Wait() // it was killed
	s.awaitEnd(t, spec)
}

func (s *suite) remove(t *testing.T) {
	spec := s.spec("serve")
	c := s.start(t, spec)
	enter(c).do(t, "read", "/marker")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := c.Wait(cancelled); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled Wait on a running container: got %v", err)
	}
	for range 2 {
		must(t, c.Remove(t.Context()))
		s.wantNone(t, spec)
	}
	equal(t, "OOM", wait(t, c).OOM, false)
}

// The process here is stuck writing, so it does not see stdin end and has to be killed.
func (s *suite) removeWithUnreadOutput(t *testing.T) {
	spec := s.spec("cat")
	c := s.start(t, spec)
	written := make(chan error, 1)
	go func() {
		_, err := c.Stream().Write(make([]byte, 256<<20))
		written <- err
	}()
	_, err := io.CopyN(io.Discard, c.Stream(), 1<<20)
	must(t, err)
	must(t, c.Remove(t.Context()))
	s.wantNone(t, spec)
	if <-written == nil {
		t.Error("a write to a removed container succeeded")
	}
}

// Cancellation comes later each time, and so lands in each step, until Start wins.
func (s *suite) cancelledStart(t *testing.T) {
	for delay := time.Duration(0); delay < hangTime; delay = delay*2 + 5*time.Millisecond {
		spec := s.spec("cat")
		ctx, cancel := context.WithTimeout(t.Context(), delay)
		c, err := s.engine.Start(ctx, spec)
		cancel()
		if err == nil {
			must(t, c.Remove(t.Context()))
			equal(t, "Start succeeded with a context that had ended", delay == 0, false)
			return
		}
		if !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, container.ErrUnavailable) {
			t.Fatalf("cancelled after %v: got %v", delay, err)
		}
		s.wantNone(t, spec)
	}
	t.Error("Start never succeeded")
}

func (s *suite) failedStart(t *testing.T) {
	absent, noImage := "sha256:"+strings.Repeat("0123", 16), "pull or build"
	if s.onCluster() { // where the node pulls
		absent, noImage = testrig.ClusterRegistry(t)+"/absent:1", container.ErrPull.Error()
	}
	for want, spoil := range map[string]func(*container.Spec){
		noImage:           func(spec *container.Spec) { spec.Image = absent },
		"no-such-source":  func(spec *container.Spec) { spec.Mounts[0].Source += "-no-such-source" },
		"no-such-program": func(spec *container.Spec) { spec.Command[0] = "/no-such-program" },
		"no-such-runtime": func(spec *container.Spec) { spec.OCIRuntime = "no-such-runtime" },
		"two mounts":      func(spec *container.Spec) { spec.Mounts = append(spec.Mounts, spec.Mounts[0]) },
		"a command":       func(spec *container.Spec) { spec.Command = nil },
	} {
		spec := s.spec("cat")
		spoil(&spec)
		c, err := s.engine.Start(t.Context(), spec)
		if err == nil {
			must(t, c.Remove(t.Context()))
		}
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, container.ErrUnavailable) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
		s.wantNone(t, spec)
	}
}

func (s *suite) nameInUse(t *testing.T) {
	spec := s.spec("serve")
	first := enter(s.start(t, spec))
	if _, err := s.engine.Start(t.Context(), spec); err == nil {
		t.Error("two containers got one name")
	}
	equal(t, "the first still answers", first.do(t, "read", "/marker"), "marker")
}
