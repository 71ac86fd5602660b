package engine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

// project is a repository with a lock file, whose install counts its own runs.
type project struct {
	*rig
	tally string
}

// showInstalled answers with the lock file as the install saw it, from the checkout and from the home.
const showInstalled = `finish $(cat deps/lock ~/.cache/lock)`

func newProject(u *rig) *project {
	p := &project{rig: u, tally: filepath.Join(testrig.TempDir(u.t), "tally")}
	p.commit(".gitignore", "deps/\n")
	p.commit("go.sum", "one\n")
	return p
}

func (p *project) commit(name, content string) {
	p.Write(p.Repo, name, content)
	testrig.Git(p.t, p.Repo, "add", "--all")
	testrig.Git(p.t, p.Repo, "commit", "--quiet", "--message", name)
}

// installing has the usual install, and then more commands.
func (p *project) installing(more ...string) edit {
	return func(req *request.Request) {
		usual := "echo ran >>" + p.tally + "; mkdir -p deps ~/.cache; cp go.sum deps/lock; cp go.sum ~/.cache/lock"
		req.Install.Run = append([]string{usual}, more...)
	}
}

func (p *project) wantInstalls(ran, cached int) {
	p.t.Helper()
	tally, _ := os.ReadFile(p.tally)
	entries, _ := os.ReadDir(filepath.Join(p.State, "installs"))
	assert.Equal(p.t, strings.Count(string(tally), "ran"), ran, "installs that ran")
	assert.Equal(p.t, len(entries), cached, "installs in the cache")
}

func TestAnInstallRunsOnceAndEachRunGetsACopy(t *testing.T) {
	p := newProject(newRig(t, ""))
	first := p.run(showInstalled+`; echo poison >>deps/lock; echo poison >>~/.cache/lock`, p.installing()).wantOutput("one one")
	assert.Equal(t, first.result.Changes.Files, 0)
	p.commit("main.go", "package main\n")
	p.run(showInstalled, p.installing()).wantOutput("one one")
	p.wantInstalls(1, 1)
}

func TestWhatAnInstallIsKeyedBy(t *testing.T) {
	p := newProject(newRig(t, ""))
	p.run(showInstalled, p.installing()).wantOutput("one one")
	other := testrig.TempDir(t)
	testrig.Git(t, other, "clone", "--quiet", p.Repo, ".")
	for i, change := range []edit{with(`"image": "other.invalid/image"`), p.installing("true"), with(`"env": {"FLAVOUR": "b"}`), with(`"repo": %q`, other)} {
		p.run(showInstalled, p.installing(), change).wantOutput("one one")
		p.wantInstalls(i+2, i+2)
	}
	linked := filepath.Join(testrig.TempDir(t), "linked")
	testrig.Git(t, p.Repo, "worktree", "add", "--quiet", "--detach", linked)
	p.run(showInstalled, p.installing(), with(`"repo": %q`, linked)).wantOutput("one one")
	p.wantInstalls(5, 5)
	p.commit("go.sum", "two\n")
	p.run(showInstalled, p.installing()).wantOutput("two two")
}

func TestAnotherRepositoryAtTheSamePathInstallsForItself(t *testing.T) {
	p := newProject(newRig(t, ""))
	script := p.installing("cat README.md >>deps/lock")
	p.commit("README.md", "first\n")
	p.run(showInstalled, script).wantOutput("one first one")
	assert.NoError(t, os.RemoveAll(filepath.Join(p.Repo, ".git")))
	testrig.Git(t, p.Repo, "init", "--quiet")
	p.commit("README.md", "second\n")
	p.run(showInstalled, script).wantOutput("one second one")
	p.wantInstalls(2, 1)
}

func TestKeyPatternsReplaceTheUsualFiles(t *testing.T) {
	p := newProject(newRig(t, ""))
	keyed := with(`"install": {"key": ["**/*.pins", "absent.lock"]}`)
	p.commit("sub/a.pins", "1")
	p.run(showInstalled, p.installing(), keyed).wantOutput("one one").wantWarning(`"absent.lock" matches no file`)
	p.commit("go.sum", "two\n")
	p.run(showInstalled, p.installing(), keyed).wantOutput("one one")
	p.commit("sub/a.pins", "2")
	p.run(showInstalled, p.installing(), keyed).wantOutput("two two")
}

func TestRunsThatStartTogetherInstallOnce(t *testing.T) {
	p := newProject(newRig(t, ""))
	wait, open := p.gate()
	slow := p.installing("echo begun; " + wait)
	first := p.start(showInstalled, slow)
	first.await(`"detail":"begun"`)
	p.engine = p.newEngine(Config{})
	second, third := p.start(showInstalled, slow), p.start(showInstalled, slow)
	second.await("waiting for another run's install")
	third.await("waiting for another run's install")
	third.cancel()
	open()
	first.wantOutput("one one")
	second.wantOutput("one one")
	p.wantInstalls(1, 1)
}

func TestAFailedInstallCachesNothing(t *testing.T) {
	p := newProject(newRig(t, ""))
	result := p.run("touch ran", p.installing("echo no such package; exit 3", "echo ran >>"+p.tally)).wantUnlaunched(event.ReasonInstall).result
	assert.Contains(t, result.Detail, "the install command", "status 3")
	assert.Equal(t, result.StderrTail, "no such package\n")
	p.wantInstalls(1, 0)

	stopped := p.start("touch ran", p.installing(`trap "exit 0" TERM; echo begun; while :; do sleep 0.05; done`))
	stopped.await(`"detail":"begun"`)
	stopped.cancel()
	p.run("touch ran", p.installing("sleep 600"), with(`"timeout": "1s"`)).want(event.BudgetExceeded, event.ReasonWallClock)
	p.run("touch ran", p.installing("head -c 3000000 /dev/zero >deps/big"), with(`"disk_bytes": 1000000`)).wantUnlaunched(event.ReasonDisk)
	entries, _ := os.ReadDir(filepath.Join(p.State, "installs"))
	assert.Equal(t, len(entries), 0, "installs in the cache")
}

func TestAnInstallKeepsOnlyIgnoredPathsOfTheCheckout(t *testing.T) {
	p := newProject(newRig(t, ""))
	litter := p.installing(`echo edit >>README.md; touch new.txt; mkdir .venv; echo '*' >.venv/.gitignore; echo tool >.venv/tool; chmod 555 .venv`)
	run := p.run(`test -e new.txt || finish $(cat .venv/tool)`, litter).wantOutput("tool").wantWarning("(README.md, new.txt)")
	assert.Equal(t, run.result.Changes.Files, 0)
}

func TestAnInstallHasNoCredentialAndNoWritableMount(t *testing.T) {
	p := newProject(newRigFor(t, agent+auth))
	shared := testrig.TempDir(t)
	p.Write(shared, "note", "from a harness")
	given := with(`"env": {"AGENT_KEY": %q, "COPY": "Bearer %[1]s", "PLAIN": "plain"}, "mounts": [{"source": %q, "target": "/shared", "writable": true}]`, key, shared)
	p.run(`finish $(cat deps/seen)`, given, p.installing(`echo "$AGENT_KEY$COPY$PLAIN" $(cat /shared/note) >deps/seen`)).wantOutput("plain")
}

func TestAnInstallHasNoMountOfTheAdapters(t *testing.T) {
	login, given := testrig.TempDir(t), testrig.TempDir(t)
	p := newProject(newRig(t, "", "  sandbox:\n", fmt.Sprintf("  sandbox:\n    mounts: [{source: %q, target: /login, mode: ro}]\n", login)))
	var seen []string
	p.runtime.OnStart = func(spec container.Spec) error {
		has := func(target string) bool {
			return slices.ContainsFunc(spec.Mounts, func(m container.Mount) bool { return m.Target == target })
		}
		seen = append(seen, fmt.Sprint(has("/login"), has("/given")))
		return nil
	}
	p.run("finish ok", p.installing(), with(`"mounts": [{"source": %q, "target": "/given"}]`, given)).wantOutput("ok")
	assert.Equal(t, strings.Join(seen, ", "), "false true, true true")
}

func TestTheDiskLimitHoldsForTheCopiesOfAnInstall(t *testing.T) {
	p := newProject(newRig(t, ""))
	limit := with(`"disk_bytes": 1000000`)
	sparse, linked := p.installing("truncate -s 3000000 ~/big"), p.installing("head -c 300000 /dev/zero >deps/0; for i in 1 2 3 4; do ln deps/0 deps/$i; done")
	for _, install := range []edit{sparse, linked} {
		assert.Contains(t, p.run("touch ran", install, limit).wantUnlaunched(event.ReasonDisk).result.Detail, "a copy of the install")
	}
	p.Write(p.Repo, "go.sum", "uncommitted\n")
	p.run("touch ran", sparse, limit, with(`"dirty": true`)).want(event.Failure, event.ReasonDisk)
	p.wantInstalls(3, 0)
}

func TestNodesOfAnotherArchitectureInstallForThemselves(t *testing.T) {
	p := newProject(newCluster(t, false))
	p.run(showInstalled, p.installing(), onCluster).wantOutput("one one")
	other := map[bool]string{true: "arm64", false: "amd64"}[runtime.GOARCH == "amd64"]
	// There is no init for it here, so the run gets no further than to look for its install.
	run := p.run(showInstalled, p.installing(), onCluster, with(`"kubernetes": {"node_selector": {"kubernetes.io/arch": %q}}`, other))
	assert.Lacks(t, run.String(), "restoring from the cache")
}

func TestAPodMayLastThroughTheInstallAndTheRun(t *testing.T) {
	p := newProject(newCluster(t, false))
	var lifetime time.Duration
	p.runtime.OnStart = func(spec container.Spec) error { lifetime = spec.Lifetime; return nil }
	p.run("finish ok", p.installing(), onCluster, with(`"timeout": "10h"`)).wantOutput("ok")
	assert.Equal(t, lifetime > 20*time.Hour, true, "a lifetime for both")
}

func TestAnInstallCannotRedirectTheHomesFiles(t *testing.T) {
	p := newProject(newRigFor(t, strings.Replace(agent, "  launch:\n", "  launch:\n    files: {.agent/config: ours}\n", 1)+auth))
	p.variables["AGENT_KEY"] = key
	outside := testrig.TempDir(t)
	p.run(`finish $(cat ~/.agent/config)`, p.installing("ln -s "+outside+" ~/.agent")).wantOutput("ours")
	assert.Absent(t, outside, "config")
}

func TestAWorkdirGetsTheInstallAndKeepsItsOwn(t *testing.T) {
	p := newProject(newRig(t, ""))
	p.run(showInstalled, p.installing(), inWorkdir(p.Repo)).wantOutput("one one")
	assert.NoError(t, os.Rename(filepath.Join(p.Repo, "deps/lock"), filepath.Join(p.Repo, "deps/own")))
	p.run(`finish $(ls deps)`, p.installing(), inWorkdir(p.Repo)).wantOutput("own")
	p.wantInstalls(1, 1)

	p.Write(p.Repo, "go.sum", "uncommitted\n")
	run := p.run(showInstalled, p.installing(), inWorkdir(p.Repo)).wantOutput("uncommitted uncommitted")
	assert.Contains(t, run.String(), "not cached, since key files differ from the commit's (go.sum)")
	p.wantInstalls(2, 1)

	plain := testrig.TempDir(t)
	p.Write(plain, "go.sum", "plain\n")
	p.run(showInstalled, p.installing(), inWorkdir(plain)).wantOutput("plain plain")
	p.wantInstalls(3, 1)
}

func TestACancelLeavesNoHalfOfAnInstallInAWorkdir(t *testing.T) {
	p := newProject(newRig(t, ""))
	const files = 3000
	many := p.installing(fmt.Sprintf("mkdir deps/many; cd deps/many; seq %d | xargs touch", files))
	run := p.start(worksAndWaits, many, inWorkdir(p.Repo))
	run.await("restoring from the cache")
	run.cancel()
	restored, _ := os.ReadDir(filepath.Join(p.Repo, "deps/many"))
	assert.Equal(t, len(restored), files, "files")
}

func TestAGitDirectoryOfAnInstallLeavesAWorkdirThatGetsNoSandbox(t *testing.T) {
	p := newProject(newRig(t, ""))
	cloning := p.installing("mkdir -p deps/clone/.git")
	p.run("finish ok", cloning).wantOutput("ok")
	p.runtime.OnStart = func(container.Spec) error { return errors.New("no room") }
	p.run("finish ok", cloning, inWorkdir(p.Repo)).want(event.Failure, event.ReasonSandbox)
	assert.Equal(t, assert.Read(t, p.Repo, "deps/lock"), "one\n")
	assert.Absent(t, p.Repo, "deps/clone/.git")
}

func TestUncommittedFilesAreNeverCached(t *testing.T) {
	p := newProject(newRig(t, ""))
	p.commit(".gitignore", "deps/\n.env\n.npmrc\n")
	for _, name := range []string{"notes", ".env", ".npmrc"} {
		p.Write(p.Repo, name, name+"\n")
	}
	script := p.installing("cat notes .env .npmrc >>~/.cache/lock || true")
	copying := func(name string) edit { return with(`"dirty": true, "copy": [%q]`, filepath.Join(p.Repo, name)) }
	p.run(showInstalled, script, copying(".env")).wantOutput("one one")
	p.wantInstalls(1, 1)
	p.run(showInstalled, script, copying(".npmrc")).wantOutput("one one notes .npmrc")
	p.wantInstalls(2, 1)
}

func TestWhatAHarnessWroteIsNeverCached(t *testing.T) {
	p := newProject(newRigFor(t, agent+auth))
	p.variables["AGENT_KEY"] = key
	script := p.installing("cat notes >>~/.cache/lock || true")
	first := p.run(`echo harness >notes; finish ok`, script).wantOutput("ok")
	assert.NoError(t, os.RemoveAll(filepath.Join(p.State, "installs")))
	second := p.run(showInstalled+"; echo changed >go.sum", script, resuming(first.id)).wantOutput("one one")
	p.wantInstalls(2, 1)
	p.run(showInstalled, script, resuming(second.id)).wantOutput("changed changed harness")
	p.run(showInstalled, script).wantOutput("one one")
	p.wantInstalls(3, 1)
}

func TestTheNetworkIsOpenForTheInstallAlone(t *testing.T) {
	s := newSite(t)
	p := newProject(s.rig)
	fetching, public := p.installing(get+`get yes.test >deps/page`), with(`"install": {"allow": ["public"]}`)
	const probe = `finish $(cat deps/page) $(get yes.test) $(get no.test)`
	egress := bodies[*event.Egress](s.browse(probe, fetching, public).wantOutput("page refused refused"))
	assert.Equal(t, *egress[0], event.Egress{Host: "yes.test", Port: s.port, Allowed: true, Rule: "public", Phase: "install"})
	assert.Equal(t, egress[1].Phase, "")

	hosts := with(`"allow_install_hosts": true`)
	s.browse(probe, fetching, public, hosts).wantOutput("page page refused")
	s.browse(probe, fetching, hosts).wantOutput("page refused refused") // the rule that reached the host is gone
	p.wantInstalls(1, 1)

	refused := s.browse(probe, p.installing(get+`test "$(get yes.test)" = page`)).wantUnlaunched(event.ReasonInstall)
	assert.Contains(t, refused.result.Detail, fmt.Sprintf("It was refused yes.test:%d: give --install-allow", s.port))
}

func TestAHarnessGainsNoHostByChangingAKeyFile(t *testing.T) {
	s := newSite(t)
	s.Adapter, s.variables["AGENT_KEY"] = s.approve(agent+auth), key
	p := newProject(s.rig)
	p.commit("go.sum", "yes.test\n")
	fetching, public := p.installing(get+`for host in $(cat go.sum); do get $host; echo; done >deps/pages`), with(`"install": {"allow": ["public"]}`)
	first := s.browse(`echo no.test >>go.sum; finish $(cat deps/pages)`, fetching, public).wantOutput("page")
	s.browse(`finish $(cat deps/pages)`, fetching, public, resuming(first.id)).wantOutput("page refused").wantWarning("only the hosts that the first install reached")
}

func TestADryRunShowsTheInstallWithItsSecretsMasked(t *testing.T) {
	u := newRig(t, "")
	given := with(`"env": {"MIRROR_TOKEN": %q}, "allow": ["public"], "install": {"run": ["fetch %[1]s"], "allow": ["public"]}`, key)
	described, err := u.engine.DryRun(t.Context(), u.request("finish ok", given))
	assert.NoError(t, err)
	assert.Equal(t, fmt.Sprint(*described.Install), "{[fetch [redacted]] [] [public]}")
	assert.Contains(t, fmt.Sprint(described.Warnings), "--allow public names a host")
}

func TestBadInstallsAreRefused(t *testing.T) {
	u := newRig(t, "")
	for fields, text := range map[string]string{
		`"run": [" "]`:                                    "an --install command is empty",
		`"run": ["true"], "key": ["[a"]`:                  `--install-key "[a" is not a pattern`,
		`"run": ["true"], "key": ["../go.sum"]`:           "is not a pattern of files in the repository",
		`"run": ["true"], "allow": ["https://site.test"]`: "--install-allow",
	} {
		u.wantRefusal(request.ErrInvalid, text, with(`"install": {%s}`, fields))
	}
	u.wantRefusal(request.ErrInvalid, "--install needs a container", onHost, with(`"install": {"run": ["true"]}`))
}
