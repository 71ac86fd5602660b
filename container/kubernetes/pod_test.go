package kubernetes

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/internal/guest/pod"
	"github.com/paddock-run/paddock/internal/testrig"
)

func TestThePodHoldsNoSecretAndTheLogNoStream(t *testing.T) {
	r := newRig(t)
	const secret = "a-secret-of-the-run"
	file := filepath.Join(t.TempDir(), "key")
	must(t, os.WriteFile(file, []byte(secret), 0o600))
	spec := r.spec(`cat /key; cat /key >&2; cat`)
	spec.Mounts = []container.Mount{{Source: file, Target: "/key", ReadOnly: true}}
	spec.Lifetime = hangTime
	spec.Pod.PullSecrets, spec.Pod.Tolerations = []string{"login"}, []string{"agents=yes:NoSchedule"}
	spec.Pod.NodeSelector = map[string]string{core.LabelHostname: "node"}
	r.Apply("apiVersion: node.k8s.io/v1\nkind: RuntimeClass\nmetadata: {name: " + r.Name + "}\nhandler: runc\n")
	t.Cleanup(func() { r.Kubectl("delete", "runtimeclass", r.Name) })
	spec.OCIRuntime = r.Name
	c := r.start(spec)
	_, err := io.ReadFull(c.Stream(), make([]byte, len(secret)))
	must(t, err)
	echoes(t, c, secret+"\n")

	if placed := c.(container.Placed); placed.Fenced() || !strings.HasPrefix(placed.ImageID(), "sha256:") {
		t.Errorf("fenced: %v; image: %q", placed.Fenced(), placed.ImageID())
	}
	p := r.pod(spec.Name)
	text, err := json.Marshal(p)
	must(t, err)
	for _, unwanted := range []string{secret, "serviceAccountToken", `"env"`} {
		if strings.Contains(string(text), unwanted) {
			t.Errorf("the pod has %s: %s", unwanted, text)
		}
	}
	want := core.Toleration{Key: "agents", Operator: core.TolerationOpEqual, Value: "yes", Effect: core.TaintEffectNoSchedule}
	if s := p.Spec; !slices.Contains(s.Tolerations, want) || s.ImagePullSecrets[0].Name != "login" || *s.RuntimeClassName != r.Name ||
		*s.ActiveDeadlineSeconds != 120 || s.NodeSelector[core.LabelHostname] != "node" || s.NodeSelector[core.LabelArchStable] != r.Info().Arch {
		t.Errorf("a setting is missing: %s", text)
	}
	if log := r.Kubectl("logs", spec.Name, "--all-containers"); log != "" {
		t.Errorf("the node logged %q", log)
	}
	must(t, c.Stream().Close())
	if exit := r.wait(c); exit != (container.Exit{Stderr: secret}) {
		t.Errorf("got %+v", exit)
	}
	r.eventually("the pod goes", func() bool { return len(r.left()) == 0 })
}

func TestWhatTheSandboxSees(t *testing.T) {
	r := newRig(t)
	spec := r.spec(`echo $$ '$(HOSTNAME)$$' "$(ls /sys/class/net | grep -c eth)" "$(env | grep -c KUBERNETES)" "$(grep -c @paddock /proc/net/unix)"
		for file in /dev/termination-log ` + pod.SealedFile + `; do chmod 777 ${file%/*}; test -f $file && echo >$file && echo $file; done 2>/dev/null
		pgrep -f 'pod [rh]'`)
	out, err := io.ReadAll(r.start(spec).Stream())
	// The two sockets that are named are its own stdio and stderr, and the third is between the relay and its holder.
	if must(t, err); string(out) != "1 $(HOSTNAME)$$ 0 0 3\n" {
		t.Errorf("got %q", out)
	}
}

func TestAVolumeThatCouldBeFilledIsRefused(t *testing.T) {
	r := newRig(t)
	spec := r.spec("true")
	base := spec.Image
	spec.Image = "localhost/paddock-test/open-volume:1"
	testrig.BuildImage(t, spec.Image, "FROM "+base+"\nVOLUME /tmp\n", nil)
	r.refused(spec, nil, `VOLUME "/tmp"`, "writable")
}

// The relay shares the node's pids limit with the sandbox.
func TestTheStreamOutlivesAForkBomb(t *testing.T) {
	r := newRig(t)
	c := r.start(r.spec(`(i=0; while [ $((i += 1)) -lt 600 ]; do sleep 1000 & done) 2>/dev/null; sleep 1000 </dev/null & exec cat`))
	const size = 8 << 20
	go func() { _, _ = c.Stream().Write(make([]byte, size)) }()
	_, err := io.CopyN(io.Discard, c.Stream(), size)
	must(t, err)
}
