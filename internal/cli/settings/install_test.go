package settings

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

const dependencies = `
base_image: debian
packages: [jq, g++]
install:
  run: [one, two]
  key: [go.sum, "**/package.json"]
  allow: [public, mirror.test, "10.0.0.5:8080"]
allow_install_hosts: true
setup: [three]
`

func TestMistakesInDependenciesNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"install:\n  allow: [https://a.test/x]": "f:2: install.allow: allow rule",
		"install:\n  key: ['[a']":               "f:2: install.key: \"[a\" is not allowed: close each [",
		"install:\n  key: [/go.sum]":            "below the top of the repository",
		"install:\n  key: [../go.sum]":          "below the top of the repository",
		"install:\n  run: [' ']":                "f:2: install.run: the command is empty",
		"install:\n  run: make":                 "expected a list",
		"\npackages: [jq curl]":                 "f:2: packages: \"jq curl\" is not allowed: give one package's name",
		"packages: [--allow-unauthenticated]":   "give one package's name",
		"packages: ['jq;id']":                   "give one package's name",
		"packages: [\"jq\\n\"]":                 "give one package's name",
		"packages: [./a.deb]":                   "give one package's name",
		"packages: [git-]":                      "give one package's name",
	} {
		holds(t, fmt.Sprint((&File{Path: "f", InRepo: true}).parse([]byte(text))), want)
	}
}

func TestPublicIsAHostsNameOutsideTheInstall(t *testing.T) {
	review := parsed(t, true, "allow: [public]").Review(&File{})
	holds(t, review.Text, "  allows public\n")
	assert.Equal(t, review.Fingerprint, "settings:sha256:b24d4aaf62f78fdf7673f7647926b9437e80a110ecaca82d21e4192e2bea492e", "as in the first release")
}

func TestTheFingerprintOfDependencies(t *testing.T) {
	fingerprint := func(from, to string) string {
		return parsed(t, true, strings.Replace(dependencies, from, to, 1)).Review(&File{}).Fingerprint
	}
	assert.Equal(t, fingerprint("", ""), fingerprint("jq, g++", "g++, jq, jq"))
	assert.Equal(t, fingerprint("", ""), fingerprint("[go.sum", "[./go.sum"))
	assert.Equal(t, fingerprint("", ""), parsed(t, true, "setup: [three]"+strings.TrimSuffix(dependencies, "setup: [three]\n")).Review(&File{}).Fingerprint)
	for from, to := range map[string]string{"one, two": "two, one", "jq": "yq", "go.sum": "go.mod", "public, ": "", "true": "false"} {
		assert.Equal(t, fingerprint(from, to) == fingerprint("", ""), false, from)
	}
}

func TestTheReviewOfDependencies(t *testing.T) {
	text := parsed(t, true, dependencies).Review(&File{}).Text
	holds(t, text, "is cached\n  $ one\n  $ two\n  and again when \"**/package.json\" changes\n", "before the harness\n  $ three\n")
	_, outside, _ := strings.Cut(text, "\nReaches outside")
	holds(t, outside, "ANY PUBLIC HOST", "install reach mirror.test", "ADDRESS 10.0.0.5:8080", "HARNESS reach EVERY HOST", "package g++ in the BUILD")
	assert.Lacks(t, parsed(t, true, "allow_install_hosts: false").Review(&File{}).Text, "EVERY HOST")
}

func TestDependenciesGoWithTheirImage(t *testing.T) {
	apply := func(req request.Request, repo string, target Target) (request.Request, string) {
		outcome, err := Apply(&req, parsed(t, false, ""), parsed(t, true, repo), target)
		check(t, err)
		return req, strings.Join(outcome.Notes, "\n")
	}
	req, notes := apply(request.Request{Install: request.Install{Run: []string{"flag"}}}, dependencies, quill())
	assert.Equal(t, strings.Join(req.Install.Run, " "), "one two flag")
	assert.Equal(t, strings.Join(req.Packages, " "), "jq g++")
	assert.Equal(t, notes, "")

	req, notes = apply(request.Request{Image: "other"}, dependencies, quill())
	assert.Equal(t, reflect.DeepEqual(req, request.Request{Image: "other"}), true)
	holds(t, notes, "image is not built: packages", "goes with it: setup, install.run, install.key, install.allow, allow_install_hosts")

	resumed := quill()
	resumed.ParentBase = "debian"
	req, notes = apply(request.Request{Resume: "last"}, dependencies, resumed)
	assert.Equal(t, len(req.Packages), 0)
	assert.Equal(t, strings.Join(req.Install.Run, " "), "one two")
	assert.Equal(t, notes, "")

	bare, pulled := quill(), quill()
	bare.NoShell, pulled.Pulled = true, true
	_, notes = apply(request.Request{}, "{packages: [jq], install: {run: [one]}}", bare)
	holds(t, notes, "no shell: packages, install.run")
	_, notes = apply(request.Request{}, "packages: [jq]", pulled)
	holds(t, notes, "not built: packages")
}
