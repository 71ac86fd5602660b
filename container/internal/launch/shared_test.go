package launch_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/container/internal/launch"
)

func TestAnEngineThatCannotSeeASourceSaysSo(t *testing.T) {
	r := newRig(t)
	if !r.info.Copied || r.info.Remapped {
		t.Skip("this engine sees the test's files")
	}
	engine := r.connect()
	r.spec.Copy = false
	if _, err := engine.Start(t.Context(), r.spec); !errors.Is(err, container.ErrNotShared) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyASourceThatIsHereIsNotShared(t *testing.T) {
	here := t.TempDir()
	for _, c := range []struct {
		source, said string
		want         bool
	}{
		{here, "Mounts denied: \nThe path " + here + " is not shared from the host and is not known to Docker.", true},
		{here, `invalid mount config for type "bind": stat ` + here + ": permission denied", true},
		{here + "/gone", "bind source path does not exist: " + here + "/gone", false},
		{here, "statfs /of/containers.conf: no such file or directory", false},
		{here, "error mounting " + here + ": not a directory", false},
	} {
		err := launch.MarkNotShared(errors.New(c.said), []container.Mount{{Source: c.source}})
		if errors.Is(err, container.ErrNotShared) != c.want {
			t.Errorf("%q: got %v", c.said, err)
		}
	}
}

// describedWith changes one field of what the engine says of itself. The path's parts are keys.
func (r *rig) describedWith(path, value string) container.Runtime {
	r.edit = func(object map[string]any) {
		keys := strings.Split(path, ".")
		for _, key := range keys[:len(keys)-1] {
			object, _ = object[key].(map[string]any)
		}
		if _, ok := object[keys[len(keys)-1]]; !ok {
			r.t.Errorf("the engine gives no %s", path)
			return
		}
		object[keys[len(keys)-1]] = value
	}
	return r.connect()
}

func TestAnEngineThatDescribesAnotherMachineIsRemote(t *testing.T) {
	r := newRig(t)
	if !r.info.Copied && r.connect().Info().Remote {
		t.Error("a local engine is taken for a remote one")
	}
	for path, value := range map[string]map[string]string{
		"docker": {"KernelVersion": "6.1.0-other", "OperatingSystem": "Docker Desktop"},
		"podman": {"host.kernel": "6.1.0-other"},
	}[r.info.Runtime] {
		if !newRig(t).describedWith(path, value).Info().Remote {
			t.Errorf("not remote with %s %q", path, value)
		}
	}
}
