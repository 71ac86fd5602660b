package doctor

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/event"
)

func TestFreeRangeOverlapsNoOne(t *testing.T) {
	for table, want := range map[string]string{
		"": "100000-165535",
		"b:500000:10\r\n# note\na:100000:65536\n": "500010-565545",
	} {
		if got := freeRange(table); got != want {
			t.Errorf("%q: got %s, want %s", table, got, want)
		}
	}
}

func TestStorageFixKeepsOtherSettings(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the fix is for GNU sed")
	}
	for before, root := range map[string]string{
		"": "", "# no newline": "",
		"[storage]\n  driver=\"vfs\"\ngraphroot = \"/big\"\n": "/big",
		"[storage]\r\ngraphroot = \"/big\"\r\n":               "/big",
	} {
		file := filepath.Join(t.TempDir(), "it's here.conf")
		t.Setenv("CONTAINERS_STORAGE_CONF", file)
		if err := os.WriteFile(file, []byte(before), 0o600); err != nil {
			t.Fatal(err)
		}
		afterReset := storageFix(container.Info{Name: "podman", Rootless: true}).Commands[1:]
		if printed, err := exec.Command("sh", "-ec", strings.Join(afterReset, "\n")).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, printed)
		}
		var after struct {
			Storage struct{ Driver, Graphroot string }
		}
		if _, err := toml.DecodeFile(file, &after); err != nil || after.Storage.Driver != "overlay" || after.Storage.Graphroot != root {
			t.Errorf("%q became %+v: %v", before, after, err)
		}
	}
}

// What doctor would read or type here is not the engine's.
func TestFixesForAnEngineElsewhereHaveNoLocalCommand(t *testing.T) {
	podman := container.Info{Name: "podman", Rootless: true, CgroupVersion: 2, Remote: true}
	old := podman
	old.CgroupVersion = 1
	limits := func(engine container.Info, warning string) Fix {
		_, fix := limitsFix(engine, []string{"memory"}, warning)
		return fix
	}
	unreached := &exam{endpoint: container.Endpoint{Runtime: "podman", Host: "ssh://engine.invalid"}}
	for want, fix := range map[string]Fix{
		"storage.conf":             storageFix(podman),
		"daemon.json":              storageFix(container.Info{Name: "docker", Remote: true}),
		"Delegate=":                limits(podman, ""),
		"swapaccount=1":            limits(podman, "swapaccount=1"),
		"unified_cgroup_hierarchy": limits(old, ""),
		"log on its machine":       (&exam{info: podman}).fixByMessage("check /etc/subuid"),
		"ssh://engine.invalid":     unreached.fixByMessage("check /etc/subuid"),
	} {
		if len(fix.Commands) > 0 || !strings.Contains(fix.Advice, want) {
			t.Errorf("got %+v, want only advice, with %q", fix, want)
		}
	}
}

// No real engine here breaks these promises, so the verdicts are given what a broken one would show.
func TestBrokenPromisesAreFaults(t *testing.T) {
	refusal := []*event.Egress{{Host: refusedName}}
	for want, c := range map[string]struct {
		judge func(*exam, *trial)
		trial *trial
	}{
		"shares this machine's loopback": {(*exam).judgeEgress, &trial{reached: []string{"/allowed", "/direct"}, egress: refusal}},
		"not allowed was reached":        {(*exam).judgeEgress, &trial{reached: []string{"/allowed", "/refused"}, egress: refusal}},
		"did not reach":                  {(*exam).judgeEgress, &trial{egress: refusal}},
		"not recorded":                   {(*exam).judgeEgress, &trial{reached: []string{"/allowed"}}},
		"did not come back":              {(*exam).judgeFiles, &trial{copied: true, ownerErr: os.ErrNotExist}},
		"they belong to uid 0":           {(*exam).judgeFiles, &trial{owner: 0}},
	} {
		var got Finding
		c.judge(&exam{report: func(f Finding) { got = f }}, c.trial)
		if got.Status != Fault || !strings.Contains(got.Detail, want) {
			t.Errorf("got %+v, want a fault with %q", got, want)
		}
	}
}
