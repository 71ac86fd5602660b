package remote_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
)

func TestAResumeHasTheFilesAndTheConversation(t *testing.T) {
	u := remoteUser(t)
	shell := u.Shell(`  resume: {new_arg: [new, "{session.id}"], arg: [resume, "{resume.token}"], paths: [~/.agent]}`)
	first := u.Run(shell, `echo one > a; mkdir ~/.agent; echo hello > ~/.agent/$1; echo x > ~/.other; finish $0`).Want(event.Success, "")
	second := u.Run("--resume", first.ID, shell, sayVolume+`echo two > b; finish $0 $(cat a ~/.agent/$1) $(ls -A ~).`).Want(event.Success, "")
	wantText(t, second.Result.Output, "resume one hello .agent.")
	wantText(t, second.Diff(), "+one", "+two")
	u.wantNothingLeft(second)
}

// snapshot is the name, mode and content of all in a directory.
func snapshot(t *testing.T, dir string) string {
	var all strings.Builder
	must(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			fmt.Fprintf(&all, "%s %s %q\n", name, info.Mode(), read(name))
		}
		return err
	}))
	return all.String()
}

func TestAWorkdirIsEditedInPlace(t *testing.T) {
	u := remoteUser(t)
	dotGit := filepath.Join(u.Repo, ".git")
	u.Write(dotGit, "private", "never-sent")
	u.Write(u.Repo, "old.txt", "old\n")
	before := snapshot(t, dotGit)
	run := u.Start("--workdir", u.Repo, u.Shell(""), sayVolume+`
		echo more >> README.md; rm old.txt; mkdir .git/hooks; echo planted > .git/hooks/pre-commit; say ready; sleep 600`)
	run.Await(`"ready"`)

	// The sandbox's own view would not show what lies under the mask, so look at the engine's disk.
	var inspected struct {
		Mounts []struct{ Type, Source string }
	}
	u.api("GET", "/containers/paddock-"+run.ID+"/json", &inspected)
	var sent string
	for _, mount := range inspected.Mounts {
		if mount.Type == "volume" {
			sent += snapshot(t, mount.Source)
		}
	}
	if !strings.Contains(sent, "# Project") || strings.Contains(sent, "never-sent") {
		t.Error("the engine lacks the project, or has its .git")
	}

	must(t, run.Cmd.Process.Signal(os.Interrupt))
	run.Wait().Want(event.Cancelled, event.ReasonCancelled)
	wantText(t, run.Diff(), "+more", "-old")
	if _, err := os.Stat(filepath.Join(u.Repo, "old.txt")); err == nil || read(filepath.Join(u.Repo, "README.md")) != "# Project\nmore\n" {
		t.Errorf("the directory was not edited\n%s", run)
	}
	if snapshot(t, dotGit) != before {
		t.Error("the user's .git has changed")
	}
	u.wantNothingLeft(run)
}

func TestAWritableDirectoryComesBack(t *testing.T) {
	u, dir := remoteUser(t), testrig.TempDir(t)
	kept, gone := u.Write(dir, "sub/kept", "one\n"), u.Write(dir, "gone", "")
	u.Run("--mount", dir+":/data:rw", u.Shell(""), `cd /data; echo two >> sub/kept; rm gone; echo new > new; chmod 755 new; finish ok`).Want(event.Success, "")
	info, err := os.Stat(filepath.Join(dir, "new"))
	must(t, err)
	if _, err := os.Stat(gone); err == nil || read(kept) != "one\ntwo\n" || info.Mode()&0o100 == 0 {
		t.Errorf("the directory has:\n%s", snapshot(t, dir))
	}
}

func TestTheDiskLimitHoldsOnTheEngine(t *testing.T) {
	u := remoteUser(t)
	// /tmp never comes back, so only the sandbox's side can see this.
	run := u.Run("--disk", "8m", "--timeout", "2m", u.Shell(""), sayVolume+`echo kept > work.txt; head -c 12000000 /dev/zero > /tmp/f; sleep 600`)
	wantText(t, run.Want(event.Failure, event.ReasonDisk).Diff(), "+kept")
	u.wantNothingLeft(run)
}
