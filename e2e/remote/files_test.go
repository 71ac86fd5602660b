package remote_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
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
	if os.Getuid() == 0 {
		must(t, exec.Command("chown", "-R", "65532", dir).Run())
	}
	// The mount moves with the directory above it.
	u.Run("--mount", dir+":/workspace/old/data:rw", u.Shell(""), `mv old new; cd new/data; echo two >> sub/kept; rm gone; echo new > new; chmod 755 new; finish ok`).Want(event.Success, "")
	info, err := os.Stat(filepath.Join(dir, "new"))
	must(t, err)
	if _, err := os.Stat(gone); err == nil || read(kept) != "one\ntwo\n" || info.Mode()&0o100 == 0 {
		t.Errorf("the directory has:\n%s", snapshot(t, dir))
	}
}

func TestRootLendsTheHarnessNoRights(t *testing.T) {
	u, dir := remoteUser(t), testrig.TempDir(t)
	if os.Getuid() != 0 {
		t.Skip("only root's harness is another user")
	}
	file := u.Write(dir, "file", "root's")
	must(t, os.Chmod(dir, 0o777))
	run := u.Run("--mount", dir+":/data:rw", u.Shell(""), `echo taken > /data/file; finish ok`).Want(event.Failure, event.ReasonSandbox)
	wantText(t, run.Result.Detail, "may not change "+file)
	must(t, os.Chmod(file, 0o600))
	run = u.Run("--mount", dir+":/data", u.Shell(""), `finish $(cat /data/file)`).Want(event.Failure, event.ReasonSandbox)
	wantText(t, run.Result.Detail, "may not read "+file)
}

func TestTheUsersEditInAWorkdirIsKept(t *testing.T) {
	u := remoteUser(t)
	// The copy has been made when the harness speaks, and its first change comes back seconds later.
	run := u.Start("--workdir", u.Repo, "--timeout", "2m", u.Shell(""), `say ready; while :; do echo theirs > README.md; sleep 1; done`)
	run.Await("ready")
	u.Write(u.Repo, "README.md", "mine\n")
	var aside []string
	eventually(t, "the user's file was moved aside", func() bool {
		aside, _ = filepath.Glob(filepath.Join(u.Repo, "README.md.yours-*"))
		return len(aside) > 0
	})
	u.Must("cancel", run.ID)
	if run.Wait(); read(aside[0]) != "mine\n" || !run.Warned("changed at both ends") {
		t.Errorf("got %q\n%s", read(aside[0]), run)
	}
}

func TestTheDiskLimitHoldsOnTheEngine(t *testing.T) {
	u := remoteUser(t)
	// /tmp never comes back, so only the sandbox's side can see this.
	run := u.Run("--disk", "8m", "--timeout", "2m", u.Shell(""), sayVolume+`echo kept > work.txt; head -c 12000000 /dev/zero > /tmp/f; sleep 600`)
	wantText(t, run.Want(event.Failure, event.ReasonDisk).Diff(), "+kept")
	u.wantNothingLeft(run)
}
