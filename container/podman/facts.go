package podman

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/tidwall/gjson"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/container/internal/launch"
)

// factsLife bounds how long a change that nothing else reveals, such as more CPUs, goes unseen.
const factsLife = 24 * time.Hour

// facts are the part of the service's /info that is remembered. Podman asks the package manager about each helper
// before it answers, which was measured at 220 ms on Podman 4.3, against 1 ms for a ping. Every command would pay that.
//
// No promise rests on them. Limits are read back from each container, and [created.audit] checks
// seccomp and Rootless against it before anything has run there.
type facts struct {
	Host    hostInfo
	Store   struct{ GraphDriverName string }
	Version struct{ Version string }
}

type hostInfo struct {
	Arch              string
	Kernel            string
	CPUs              int
	CgroupVersion     string
	CgroupControllers []string
	Security          struct{ Rootless bool }
}

// ask returns the service's facts as they are now, and whether it applies seccomp, which is never remembered.
func (r *Runtime) ask(ctx context.Context) (f facts, seccomp bool, err error) {
	var answer json.RawMessage
	if err := r.call(ctx, http.MethodGet, "/info", nil, nil, &answer); err != nil {
		return f, false, err
	}
	security := gjson.GetBytes(answer, "host.security")
	err = json.Unmarshal(answer, &f)
	return f, security.Get("seccompEnabled").Bool() && security.Get("seccompProfilePath").Str != "unconfined", err
}

// checkSecurity asks the service afresh, since it may have been restarted with another configuration behind the same socket.
func (r *Runtime) checkSecurity(ctx context.Context) error {
	now, seccomp, err := r.ask(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("ask the service about seccomp: %w", err)
	case !seccomp:
		return launch.ErrNoSeccomp
	case now.Host.Security.Rootless != r.info.Rootless:
		r.Forget()
		return errRootlessChanged
	}
	return nil
}

var errRootlessChanged = errors.New("the Podman service has changed between rootless and rootful since paddock last asked: run again")

// factsFile is another after a reboot or an upgrade, when more facts are used, and for a socket made anew.
// It is empty for an engine elsewhere.
func factsFile(dir string, endpoint container.Endpoint, socket, version string) string {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if dir == "" || err != nil || endpoint.Machine {
		return ""
	}
	identity := socket
	if endpoint.Host == "" {
		identity, _ = exec.LookPath(endpoint.Binary)
	}
	info, err := os.Stat(identity)
	if err != nil {
		return ""
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%s %q %d %s %d %+v", boot, identity, info.ModTime().UnixNano(), version, os.Getuid(), facts{}))
	return filepath.Join(dir, fmt.Sprintf("podman-%x.json", key[:12]))
}

func (r *Runtime) loadFacts(ctx context.Context) (f facts, err error) {
	if isFresh(r.factsFile) {
		if data, err := os.ReadFile(r.factsFile); err == nil && json.Unmarshal(data, &f) == nil {
			return f, nil
		}
	}
	f, seccomp, err := r.ask(ctx)
	if r.lackedSeccomp = !seccomp; err != nil || r.lackedSeccomp || r.factsFile == "" {
		return f, err
	}
	if launch.OtherKernel(f.Host.Kernel) {
		return f, nil // a forwarded socket says nothing of that machine's reboots
	}
	dir := filepath.Dir(r.factsFile)
	others, _ := os.ReadDir(dir)
	for _, other := range others {
		if name := filepath.Join(dir, other.Name()); !isFresh(name) {
			_ = os.Remove(name)
		}
	}
	// Half a file is no JSON, so at worst the service is asked again.
	data, _ := json.Marshal(f)
	_ = os.MkdirAll(dir, 0o700)
	_ = os.WriteFile(r.factsFile, data, 0o600)
	return f, nil
}

func isFresh(name string) bool {
	info, err := os.Stat(name)
	return err == nil && time.Since(info.ModTime()).Abs() < factsLife
}

// Forget makes the next [ConnectRemembering] ask the service afresh.
func (r *Runtime) Forget() { _ = os.Remove(r.factsFile) }
