package apply_test

import (
	"path/filepath"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

func TestAFlagsCopyStartsHereAndASettingsAtTheTop(t *testing.T) {
	t.Parallel()
	w := world.WithoutEngine(t)
	for name, content := range map[string]string{".gitignore": "*.local\n", "a.local": "top\n", "sub/a.local": "x\n", "b.local": "x\n", "sub/b.local": "here\n", "notes": "mine\n"} {
		w.Write(w.Repo, name, content)
	}
	w.Write(w.Home, ".config/paddock/settings.yaml", "dirty: true\ncopy: [a.local]\n")
	w.Dir = filepath.Join(w.Repo, "sub")
	w.Run("--runtime", "host", "--copy", "b.local", w.Approve(hostShell), "cat *.local sub/*.local >>notes").Want(event.Success, "")
	w.Must("apply")
	assert.Equal(t, assert.Read(t, w.Repo, "notes"), "mine\ntop\nhere\n")
}

func TestARepositoryCannotAskForTheUsersFiles(t *testing.T) {
	t.Parallel()
	w := world.WithoutEngine(t)
	for _, setting := range []string{"dirty: true", "copy: [.env]", "user_files: true"} {
		w.Write(w.Repo, "paddock.yaml", setting)
		output := w.Paddock("settings", "approve", "--yes")
		assert.Equal(t, output.Code, 2, setting)
		assert.Contains(t, output.Stderr, "your own")
	}
}
