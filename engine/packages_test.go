package engine

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func TestPackagesAreAPartOfTheImage(t *testing.T) {
	u, _ := newBuilder(t)
	published := func(edits ...edit) (name string) {
		edits = append(edits, with(`"registry": "registry.invalid/team", "push": true`))
		assert.NoError(t, u.engine.PrepareImage(t.Context(), u.request("", edits...), func(step *event.Progress) {
			if ref, ok := strings.CutPrefix(step.Detail, "pushing registry.invalid/team/shell"); ok {
				name = ref
			}
		}))
		return name
	}
	plain, withTwo := published(), published(with(`"packages": ["jq", "g++"]`))
	assert.Equal(t, withTwo == plain, false)
	assert.Equal(t, published(with(`"packages": ["g++", "jq", "jq"]`)), withTwo)
	assert.Equal(t, published(with(`"npm_mirror": "https://mirror.test", "build_proxy": "http://proxy.test", "node_image": "unused"`)), plain)
}

func TestAResumeKeepsItsParentsPackages(t *testing.T) {
	u, engine := newBuilder(t)
	u.Adapter = u.approve(u.ShellYAML(`  resume: {arg: ["{resume.token}"]}`, "image: unused.invalid/none", `build: {base: unused.invalid/base}`))
	u.run("finish ok", with(`"packages": ["jq"]`)).wantOutput("ok")
	u.run("finish ok", resuming("last")).wantOutput("ok")
	assert.Equal(t, len(engine.calls), 1, "builds")
	u.run("finish ok").wantOutput("ok")
	assert.Equal(t, len(engine.calls), 2, "builds")
}

func TestOnlyABundledRecipeGetsTheUsersNodeImage(t *testing.T) {
	u, _ := newBuilder(t)
	u.Adapter = u.approve(u.ShellYAML("", "image: unused.invalid/none", `build: {dockerfile_inline: "ARG NODE_IMAGE=unused.invalid/own\nFROM $NODE_IMAGE"}`))
	described, err := u.engine.DryRun(t.Context(), u.request("x", with(`"node_image": "unused.invalid/private"`)))
	assert.NoError(t, err)
	text, err := json.Marshal(described)
	assert.NoError(t, err)
	assert.Contains(t, string(text), "unused.invalid/own")
}

func TestWhatABuildRefuses(t *testing.T) {
	u, _ := newBuilder(t)
	for fields, want := range map[string]string{
		`"packages": ["jq\nRUN id"]`:                     "give one package's name",
		`"packages": ["-oAPT::Update::Pre-Invoke=id"]`:   "give one package's name",
		`"packages": ["jq"], "image": "other"`:           "is run as it is",
		`"npm_mirror": "https://me:hunter2@mirror.test"`: "no login",
		`"build_proxy": "http://me:hunter2@proxy.test"`:  "keep the login in HTTPS_PROXY",
		`"node_image": "a\nRUN id"`:                      "--node-image",
	} {
		err := u.engine.PrepareImage(t.Context(), u.request("", with("%s", fields)), func(*event.Progress) {})
		wantError(t, err, request.ErrInvalid, want)
		assert.Lacks(t, err.Error(), "hunter2")
	}
}
