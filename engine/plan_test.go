package engine

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/internal/job"
	"github.com/paddock-run/paddock/engine/internal/plan"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

// flatten lists all that can be reached from a value, unexported fields too, by its path.
func flatten(into map[string]string, path string, v reflect.Value, seen map[[2]any]bool) {
	switch v.Kind() {
	case reflect.Pointer:
		id := [2]any{v.Pointer(), v.Type()}
		if into[path+"&"] = fmt.Sprint(v.Pointer()); !v.IsNil() && !seen[id] {
			seen[id] = true
			flatten(into, path, v.Elem(), seen)
		}
	case reflect.Interface:
		flatten(into, path, v.Elem(), seen)
	case reflect.Struct:
		for i := range v.NumField() {
			flatten(into, path+"."+v.Type().Field(i).Name, v.Field(i), seen)
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			flatten(into, fmt.Sprintf("%s[%d]", path, i), v.Index(i), seen)
		}
	case reflect.Map:
		for _, key := range slices.SortedFunc(slices.Values(v.MapKeys()), func(a, b reflect.Value) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) }) {
			flatten(into, fmt.Sprintf("%s[%v]", path, key), v.MapIndex(key), seen)
		}
	default:
		into[path] = fmt.Sprint(v)
	}
}

func snapshot(p *plan.Plan) map[string]string {
	values := map[string]string{}
	flatten(values, "plan", reflect.ValueOf(p), map[[2]any]bool{})
	return values
}

func TestARunDoesNotChangeItsPlan(t *testing.T) {
	u := newRigFor(t, strings.Replace(asker, "  launch:\n", "  launch:\n"+takesMCP, 1)+brokered+"        credential_paths: [~/.agent/login.json]\n")
	u.variables["MODEL_KEY"] = key
	u.Write(u.Home, loginFile, login(oldToken))
	model := answers(2)
	const script = callModel + callTool + `call >/dev/null; tool host__echo hello >/dev/null; case $3 in *deploy) finish done;; *) ask a deploy;; esac`
	p, err := u.engine.plan(t.Context(), u.request("Work.", scripted(script), serveModel(t, model), u.toolServer(), parking,
		with(`"max_turns": 5, "setup": ["true"], "labels": {"a": "b"}, "inputs": [{"key": "spec", "path": %q}]`, u.Repo+"/README.md")))
	assert.NoError(t, err)
	before := snapshot(p)

	r, err := u.engine.begin(t.Context(), p, kind{work: job.Harness, hasTask: true})
	assert.NoError(t, err)
	run := u.follow(r.id())
	run.grantNext()
	run.wantOutput("done").wantCalls("host__echo ok", "host__echo ok")
	assert.Equal(t, len(model.Requests()), 2, "model calls")
	<-r.ended

	after := snapshot(p)
	assert.Equal(t, len(after), len(before), "values")
	for path, value := range after {
		assert.Equal(t, value, before[path], path)
	}
}

func TestAPlanRefusesWhatCannotWork(t *testing.T) {
	u, dir := newRig(t, ""), testrig.TempDir(t)
	mount := func(source, target string) edit {
		return with(`"mounts": [{"source": %q, "target": %q, "writable": true}]`, source, target)
	}
	both := func(first, second edit) edit { return func(req *request.Request) { first(req); second(req) } }
	for want, bad := range map[string]edit{
		"the task is empty":               with(`"task": " "`),
		"the task is over 8 MiB":          func(req *request.Request) { req.Task = strings.Repeat("x", 8<<20+1) },
		"leave out --repo and --base-ref": with(`"workdir": %q`, dir),
		`there is no runtime "lxc"`:       with(`"runtime": "lxc"`),
		"--max-turns cannot be negative":  with(`"max_turns": -1`),
		`the path "here" is relative`:     with(`"repo": "here"`),
		`the variable "A=B"`:              with(`"env": {"A=B": ""}`),
		"a --setup command is empty":      with(`"setup": [" "]`),
		"no-such-ref":                     with(`"base_ref": "no-such-ref"`),
		"no-such-adapter":                 with(`"adapter": "no-such-adapter"`),
		"use shared or copied":            with(`"files": "linked"`),

		"is not an image name":          with(`"image": "Not An Image"`),
		"--base-image needs an adapter": with(`"base_image": "unused.invalid/base"`),
		"--allow needs a container":     both(onHost, with(`"allow": ["a.test"]`)),
		"limits need a container":       both(onHost, with(`"pids": 64`)),
		"give it a unit":                with(`"memory_bytes": 512`),
		"a pids limit of 2":             with(`"pids": 2`),
		"a cpu limit of 0.001":          with(`"cpus": 0.001`),

		"caller.engine is docker":         with(`"runtime": "kubernetes"`),
		"a pod cannot share":              both(onCluster, with(`"files": "shared"`)),
		"use interface or policy":         both(onCluster, with(`"kubernetes": {"isolation": "wall"}`)),
		"--pod-storage and":               both(onCluster, with(`"kubernetes": {"storage_bytes": -1}`)),
		"names the runtime class":         both(onCluster, with(`"oci_runtime": "kata", "kubernetes": {"runtime_class": "gvisor"}`)),
		"needs the image of paddock-init": both(onCluster, with(`"kubernetes": {"init_image": ""}`)),

		"use deny, abort or relay":       with(`"on_unanswerable": "ask"`),
		"use hold-stream or park-resume": with(`"driver": "stdin"`),
		"--max-approval-wait cannot be":  with(`"max_approval_wait": "-1s"`),
		"cannot be given answers":        with(`"on_unanswerable": "relay"`),
		"cannot tell its harness of MCP": with(`"mcp_servers": {"a": {"command": "/bin/true", "dir": %q}}`, dir),
		"export ABSENT first":            with(`"credential_env": "ABSENT"`),
		"leave out the $":                with(`"credential_env": %q`, key),
		"-1 is not a price":              with(`"prices": {"m": {"input": -1, "output": 1}}`),
		"not a self-contained JSON":      with(`"output_schema": {"$ref": "other.json"}`),

		"--context-chars and":           with(`"context_chars": -1`),
		`the conventions file "rules"`:  with(`"conventions": "rules"`),
		"an input needs a key":          with(`"inputs": [{"path": %q}]`, dir),
		`the input "spec" is relative`:  with(`"inputs": [{"key": "k", "path": "spec"}]`),
		"is not an IP address":          with(`"add_hosts": {"a.test": "b.test"}`),
		"a port is from 1 to 65535":     with(`"forwards": [{"port": 70000, "host": "a.test", "host_port": 80}]`),
		"another forward has that port": with(`"forwards": [{"port": 18642, "host": "a.test", "host_port": 80}]`),
		"holds no PEM certificate":      with(`"ca_certs": "text"`),
		"cut short or damaged":          with(`"ca_certs": "-----BEGIN CERTIFICATE-----\nMIIB"`),
		"certificate 1 cannot be read":  with(`"ca_certs": "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n"`),

		"give an absolute path inside":        mount(dir, "data"),
		"the sandbox needs /workspace/.git":   mount(dir, "/workspace/.GIT/hooks"),
		"hide the sandbox's own /home/agent":  mount(dir, "/home"),
		`the mount source "here" is relative`: mount("here", "/data"),
		"does not exist: create it":           mount(dir+"/absent", "/data"),
		"exposes your home directory":         mount(u.Home, "/data"),
		"exposes paddock's state":             mount(u.State, "/data"),
		"write the repository's .git":         mount(u.Repo, "/data"),
		"exposes the engine socket":           both(mount(dir, "/data"), with(`"caller": {"engine": {"runtime": "docker", "host": "unix://%s/api.sock"}}`, dir)),
		"another mount is there already":      with(`"mounts": [{"source": %q, "target": "/data"}, {"source": %[1]q, "target": "/data/"}]`, dir),
		"the inputs are at /inputs":           both(mount(dir, "/inputs/k"), with(`"inputs": [{"key": "k", "path": %q}]`, dir)),

		`the path "[redacted]" is relative`: with(`"credential": %q, "repo": %[1]q`, key),
	} {
		u.wantRefusal(request.ErrInvalid, want, bad)
	}
	u.wantRefusal(request.ErrNotApproved, "approve", with(`"adapter": %q`, u.Write(dir, "other.yaml", u.ShellYAML("", "id: shell", "id: other"))))
	u.wantEmpty("runs", "work", "active", "sessions")
}
