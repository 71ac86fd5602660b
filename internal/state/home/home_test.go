package home

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const token = "0123456789abcdef-_.x"

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func newHome(t *testing.T) *Home {
	h, err := Create(filepath.Join(t.TempDir(), "home"))
	must(t, err)
	return h
}

func TestCopyInMakesPrivateRegularFiles(t *testing.T) {
	user, h := t.TempDir(), newHome(t)
	must(t,
		os.Mkdir(user+"/dotfiles", 0o755), os.Symlink("dotfiles", user+"/.tool"),
		os.WriteFile(user+"/real", []byte(token), 0o444), os.Symlink("../real", user+"/dotfiles/login"),
		os.Symlink("absent", user+"/dotfiles/dangling"), os.Symlink(".", user+"/dotfiles/loop"), syscall.Mkfifo(user+"/dotfiles/fifo", 0o600),
	)
	found, err := h.CopyIn(user, []string{".tool/", ".absent", ".absent/", "real/below"})
	must(t, err)
	entries, err := os.ReadDir(h.dir + "/.tool")
	info, statErr := os.Lstat(h.dir + "/.tool/login")
	must(t, err, statErr)
	if !slices.Equal(found, []string{".tool/"}) || len(entries) != 1 || info.Mode() != 0o600 || !slices.Equal(h.Secrets, []string{token}) {
		t.Errorf("found %v, copied %v with mode %v, secrets %v", found, entries, info.Mode(), h.Secrets)
	}
}

func TestCopyInHasLimits(t *testing.T) {
	user, crowded := t.TempDir(), newHome(t)
	crowded.files = maxCopyFiles
	must(t, os.WriteFile(user+"/small", nil, 0o600), os.WriteFile(user+"/large", nil, 0o600), os.Truncate(user+"/large", maxCopyBytes+1))
	for name, h := range map[string]*Home{"large": newHome(t), "small": crowded} {
		if _, err := h.CopyIn(user, []string{name}); err == nil || !strings.Contains(err.Error(), "credential_paths") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestNamesStayBelowTheHome(t *testing.T) {
	dir, h := t.TempDir(), newHome(t)
	must(t, os.Mkdir(dir+"/user", 0o700), os.WriteFile(dir+"/outside", nil, 0o600))
	for _, name := range []string{"../outside", dir + "/outside"} {
		if _, err := h.CopyIn(dir+"/user", []string{name}); err == nil || h.Write(name, nil, 0o600) == nil {
			t.Errorf("%s was taken", name)
		}
	}
}

func TestTokensAreFound(t *testing.T) {
	for _, file := range []string{
		"@\n", "\uFEFF@\r\n", `{"oauth":{"accessToken":"@","scope":"a-long-value-that-is-no-secret"}}`, `{"refresh": "@"}`,
		"// note\n{\"tool_tokens\": {\"https://example.com:me\": \"@\"}}", "api_key = '@'\r\n", "oauth_token: @\n", "export API_KEY=@\nKEY=short",
	} {
		if got := secretsIn([]byte(strings.Replace(file, "@", token, 1))); !slices.Equal(got, []string{token}) {
			t.Errorf("%q: got %q", file, got)
		}
	}
}
