// Package builds tests what a request adds to the build of an image.
package builds

import (
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// building returns an adapter whose image is built by these steps on busybox, and the name of that image.
func building(t *testing.T, w *world.World, steps string) (adapter, repository string) {
	id := "t" + strings.ToLower(rand.Text())
	w.Engine.RemoveImagesLater(t, "localhost/paddock/"+id)
	dockerfile, err := json.Marshal(fmt.Sprintf("FROM %s\nRUN echo %s >/id\n%s", w.Image(), id, steps))
	assert.NoError(t, err)
	return w.Approve(w.ShellYAML("", "id: shell", "id: "+id, "image: "+w.Image(), fmt.Sprintf("build: {dockerfile_inline: %s}", dockerfile))), "localhost/paddock/" + id
}

func TestPackages(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	adapter, _ := building(t, w, `RUN printf '#!/bin/sh\necho "$@" >/packages\n' >/bin/apk && chmod +x /bin/apk`+"\nUSER 1000")
	const report = "finish $(cat /packages)"
	w.Write(w.Repo, "paddock.yaml", "packages: [jq]")
	w.Must("settings", "approve", "--yes")
	w.Must("adapters", "build", "--package", "g++", adapter)

	run := w.Run("--package", "g++", adapter, report).Want(event.Success, "")
	assert.Equal(t, run.Result.Output, "add --no-cache g++ jq")
	for _, step := range world.Bodies[*event.Progress](run) {
		assert.Lacks(t, step.Phase, "build")
	}
	assert.Contains(t, w.Must("run", "--dry-run", "--package", "g++", adapter, report), `"packages","g++","jq"]`)

	refused := w.Paddock("run", "--package", "jq", "--image", w.Image(), adapter, report)
	assert.Equal(t, refused.Code, 2)
	assert.Contains(t, refused.Stderr, "--package adds to an image that paddock builds")
}

func TestPackagesWithNoPackageManager(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	adapter, _ := building(t, w, "")
	assert.Contains(t, w.Paddock("adapters", "build", "--package", "jq", adapter).Stderr, "    The base image has no apt-get, apk")
}

const password = "s3cret-pr0xy-word"

// No step here connects to the proxy. Those of e2e/harnesses do.
func TestABuildGetsTheProxyAndKeepsNothingOfIt(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	site := httptest.NewTLSServer(nil)
	site.Close()
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw}))
	flags := []string{"--ca-file", w.Write(testrig.TempDir(t), "ca.pem", ca), "--npm-mirror", "https://mirror.test/npm/", "--build-proxy", "http://proxy.test:3128"}
	w.Env["HTTPS_PROXY"], w.Env["NO_PROXY"] = "me:"+password+"@proxy.test:3128", "inside.test"

	adapter, repository := building(t, w, "COPY . /context/\nUSER 1000\n"+
		`RUN ["sh", "-c", "test -n \"$https_proxy\" && head -n 2 $SSL_CERT_FILE | grep -qF '`+strings.Split(ca, "\n")[1]+`'"]`+"\nUSER root\n"+
		"RUN \\\n echo ${https_proxy#*@} $no_proxy $NPM_CONFIG_REGISTRY >/seen\n"+
		"ARG HTTPS_PROXY\nRUN true") // a value for a declared ARG would be in the history
	run := w.Run(append(flags, adapter, "finish $(cat /seen; ls -A /context; ls /run | grep paddock-; env | grep mirror)")...).Want(event.Success, "")
	assert.Equal(t, run.Result.Output, "proxy.test:3128 inside.test https://mirror.test/npm/")

	var history, config json.RawMessage
	image := world.Bodies[*event.Started](run)[0].Image
	assert.Equal(t, w.Engine.API(t, http.MethodGet, "/images/"+image+"/history", &history), http.StatusOK)
	assert.Equal(t, w.Engine.API(t, http.MethodGet, "/images/"+image+"/json", &config), http.StatusOK)
	assert.Contains(t, string(history), "/seen")
	assert.Contains(t, string(config), repository)
	assert.Lacks(t, string(history)+string(config), password)
	assert.Nowhere(t, w.State, password)

	// The image is the same one for a user with no proxy.
	delete(w.Env, "HTTPS_PROXY")
	assert.Equal(t, world.Bodies[*event.Started](w.Run(adapter, "finish again").Want(event.Success, ""))[0].Image, image)
}

func TestABuildGetsTheProxysLoginOnlyIfAskedAndNeverShowsIt(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	adapter, _ := building(t, w, `RUN echo "proxy=$https_proxy."; exit 1`)
	for _, c := range [][3]string{
		{"http://me:" + password + "@proxy.test:3128", "", `proxy=\.\n(.|\n)*could keep your login.*--build-proxy http://proxy.test:3128`},
		{"proxy.test:3128", "", `proxy=http://proxy.test:3128\.`},
		{"http://me:" + password + "@127.0.0.1:3128", "", `proxy=\.\n(.|\n)*on this machine's loopback.*--build-proxy`},
		{"http://me:" + password + "@127.0.0.1:3128", "http://outer.test:1", `proxy=http://me:\[redacted\]@outer.test:1\.`},
		{"http://me:" + password + "@proxy.test:3128", "none", `proxy=\.`},
	} {
		w.Env["HTTPS_PROXY"] = c[0]
		out := w.Paddock("adapters", "build", "--build-proxy", c[1], adapter)
		assert.Lacks(t, out.Stdout+out.Stderr, password)
		if !regexp.MustCompile(c[2]).MatchString(out.Stderr) {
			t.Errorf("%q: got %s", c, out.Stderr)
		}
	}
}
