package images

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/images/store"
)

func TestNormalize(t *testing.T) {
	sum := "@sha256:" + strings.Repeat("a", 64)
	for ref, want := range map[string]string{
		"debian":            "docker.io/library/debian:latest",
		"me/tool:1\r\n":     "docker.io/me/tool:1",
		"localhost/x":       "localhost/x:latest",
		"ghcr.io/a:1" + sum: "ghcr.io/a" + sum,
		"Debian":            "",
		"a b":               "",
		"":                  "",
	} {
		if got, err := Normalize(ref); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v; want %q", ref, got, err, want)
		}
	}
}

func auths(keyAndLogin ...string) string {
	var entries []string
	for i := 0; i < len(keyAndLogin); i += 2 {
		entries = append(entries, fmt.Sprintf(`%q:{"auth":%q}`, keyAndLogin[i], base64.StdEncoding.EncodeToString([]byte(keyAndLogin[i+1]))))
	}
	return `{"auths":{` + strings.Join(entries, ",") + `}}`
}

func TestFindLogin(t *testing.T) {
	dir := writeTree(t, t.TempDir(), map[string]string{
		"podman": "\ufeff" + auths("docker.io", "u:podman-hub", "r.test/team", "u:team"),
		"docker": auths(hubKey, "u:docker-hub", "https://r.test", "u:registry"),
		"helper": `{"credHelpers":{"r.test":"test"}}`,
		"locked": `{"credsStore":"locked"}`,
		"broken": `{"auths":{"r.test":{"auth":hunter2`,

		"docker-credential-test":   "#!/bin/sh\nread -r server; echo '{\"Username\":\"u\",\"Secret\":\"for-'$server'\"}'",
		"docker-credential-locked": "#!/bin/sh\necho hunter2; echo hunter2 >&2; exit 1",
	})
	check(t, os.Chmod(dir+"/docker-credential-test", 0o755))
	check(t, os.Chmod(dir+"/docker-credential-locked", 0o755))
	t.Setenv("PATH", dir)
	for _, test := range []struct{ files, ref, want, problem string }{
		{"absent podman docker", "debian", "podman-hub", ""},
		{"docker podman", "debian", "docker-hub", ""},
		{"podman docker", "r.test/team/x", "team", ""},
		{"podman docker", "r.test/teammate/x", "registry", ""},
		{"podman", "r.test/other/x", "", ""},
		{"podman docker helper", "r.test.example/x", "", ""},
		{"helper", "r.test/x", "for-r.test", ""},
		{"broken docker", "r.test/x", "registry", ""},
		{"broken", "r.test/x", "", "not a valid login file"},
		{"locked", "r.test/x", "", "docker-credential-locked"},
	} {
		var files []string
		for name := range strings.FieldsSeq(test.files) {
			files = append(files, dir+"/"+name)
		}
		named, err := parseRef(test.ref)
		check(t, err)
		login, err := findLogin(t.Context(), files, named)
		if said := fmt.Sprint(err); login.Password != test.want || (err == nil) != (test.problem == "") ||
			!strings.Contains(said, test.problem) || strings.Contains(said, "hunter2") {
			t.Errorf("%+v: got %q, %v", test, login.Password, err)
		}
	}
}

func TestProgressIsThrottledAndPrintable(t *testing.T) {
	var details []string
	report := Options{Report: func(p store.Progress) { details = append(details, p.Detail) }}.reporter()
	const sent = 10_000
	for range sent {
		report(store.Progress{Minor: true})
	}
	report(store.Progress{Detail: "a\x1b\a\nb"})
	if len(details) > sent/10 || details[len(details)-1] != "a b" {
		t.Errorf("got %d events, the last %q", len(details), details[len(details)-1])
	}
}

func TestWaitingForALockCanBeCancelled(t *testing.T) {
	opts := Options{LockDir: t.TempDir()}
	held, err := lock(t.Context(), "ref", "build", opts)
	check(t, err)
	defer held.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var said string
	opts.Report = func(p store.Progress) { said = p.Detail; cancel() }
	if _, err := lock(ctx, "ref", "build", opts); !errors.Is(err, context.Canceled) || !strings.HasPrefix(said, "waiting") {
		t.Errorf("got %v after %q", err, said)
	}
}
