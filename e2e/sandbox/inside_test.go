package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

func TestHardening(t *testing.T) {
	u := newUser(t)
	run, out := u.sh(`
		id -u; id -un; grep ^agent: /etc/passwd | cut -d: -f6; cat /proc/self/oom_score_adj
		grep -E '^(Cap(Prm|Eff|Bnd)|NoNewPrivs|Seccomp):' /proc/self/status | tr -d '\t'
		for dir in /tmp "$HOME" /workspace; do cp /bin/busybox $dir/true; $dir/true; rm $dir/true; done
		grep -q '^[^ ]* / [^ ]* ro' /proc/mounts
		for name in /new /etc/passwd /paddock/init; do not touch $name; done
		not cat /proc/1/environ; not readlink /proc/1/fd/0; not readlink /proc/1/exe
		echo served >/tmp/index.html; httpd -p 127.0.0.1:8080 -h /tmp; wget -Y off -qO- http://localhost:8080/`)
	uid := os.Getuid()
	if uid == 0 {
		uid = 65532
	} else if u.Engine.Rootless && u.Engine.Runtime == "docker" {
		uid = 0
	}
	const none = "0000000000000000"
	equal(t, out, fmt.Sprintf("%d\nagent\n/home/agent\n1000\nCapPrm:%s\nCapEff:%[2]s\nCapBnd:%[2]s\nNoNewPrivs:1\nSeccomp:2\nserved\n", uid, none))
	equal(t, world.Bodies[*event.Started](run)[0].UID, uid)
	equal(t, len(u.containers(run.ID)), 0)
}

func TestEnvironmentIsTheImagesAndNothingOfTheHosts(t *testing.T) {
	u := newUser(t)
	u.Env["HOST_ONLY"], u.Env["PASSED"], u.Env["ALL_PROXY"] = "host", "on", "http://host.invalid"
	_, out := u.sh(`tr '\0' '\n' </proc/$$/environ`, "--env", "GIVEN=a=b,c", "--env", "PASSED")
	const proxy, direct = "http://127.0.0.1:18642", "localhost,127.0.0.1,::1"
	equal(t, out, strings.Join([]string{
		"GIVEN=a=b,c", "HOME=/home/agent", "HTTPS_PROXY=" + proxy, "HTTP_PROXY=" + proxy, "NO_PROXY=" + direct,
		"PADDOCK_BLOCKED_FILE=/tmp/paddock-blocked", "PASSED=on",
		"PATH=/usr/local/bin:/usr/bin:/bin", "PWD=/workspace", "USER=agent", "http_proxy=" + proxy, "https_proxy=" + proxy, "no_proxy=" + direct, "",
	}, "\n"))
}

func TestExtraMounts(t *testing.T) {
	u := newUser(t)
	data, out := testrig.TempDir(t), testrig.TempDir(t)
	file := u.Write(data, "in.txt", "data\n")
	check(t, os.Chmod(data, 0o777))
	check(t, os.Chmod(out, 0o777))
	defer freeze(t, data)()
	run, said := u.sh(`
		cat /data/in.txt vendor/deep/in.txt ~/.config/tool/file /out/a/b/in.txt
		for dir in /data vendor/deep /out/a/b; do not touch $dir/new; done
		echo 1 >/out/one; echo 2 >cache/two; echo beside >vendor/beside; touch ~/.config/tool/beside`,
		"--mount", data+":/out/a/b", "--mount", data+":/data", "--mount", data+":/workspace/vendor/deep:ro",
		"--mount", file+":/home/agent/.config/tool/file", "--mount", out+":/out:rw", "--mount", out+":/workspace/cache:rw")
	equal(t, said, strings.Repeat("data\n", 4))
	equal(t, read(t, out, "one")+read(t, out, "two"), "1\n2\n")
	absent(t, out, "a")
	holds(t, run.Diff(), "b/vendor/beside")
	equal(t, run.Result.Changes.Files, 1)
	equal(t, run.Warned("unable to write"), false)
	u.Must("rm", run.ID)
}

func TestRootIsToldOfAMountThatTheHarnessCannotWrite(t *testing.T) {
	u := newUser(t)
	if os.Getuid() != 0 {
		t.Skip("only root's harness is another user")
	}
	run, _ := u.sh(`not touch /out/file`, "--mount", testrig.TempDir(t)+":/out:rw")
	equal(t, run.Warned("chown 65532"), true)
}

func TestReportIsReadAndKeptOutOfTheDiff(t *testing.T) {
	u := newUser(t)
	text := strings.Replace(adapter("report", "image: "+busybox(t)), "    stdin:", "    env: {REPORT: '{report.path}'}\n    stdin:", 1)
	u.shell = u.Approve(text + "  report:\n    format: json\n    event_map:\n      - emit: [{event: usage, with: {input_tokens: $.in}}]\n")
	run, name := u.sh(`echo '{"in": 42}' >"$REPORT"; echo x >work; printf %s "$REPORT"`, "--workdir", u.Repo)
	equal(t, run.Result.Usage.InputTokens, 42)
	equal(t, run.Result.Changes.Files, 1)
	absent(t, u.Repo, name)

	hostFile := u.Write(u.Home, "usage.json", `{"in": 7}`)
	run, _ = u.sh(`ln -s ` + hostFile + ` "$REPORT"`)
	equal(t, run.Result.Usage.InputTokens, 0)
	equal(t, run.Warned("report was not read"), true)
	equal(t, read(t, hostFile), `{"in": 7}`)
}

func TestEchoNeedsNoRegistryOrApproval(t *testing.T) {
	u := newUser(t)
	holds(t, u.Must("run", "echo", "write docs/hello.txt hi"), "Saved docs/hello.txt", "changed  docs/hello.txt", "result   success")
	copied := u.Write(u.Home, "copy.yaml", u.Must("adapters", "show", "--yaml", "echo"))
	holds(t, u.Run(copied, "write a b").Want(event.Success, "").Diff(), "+b")
	absent(t, filepath.Join(u.Repo, "docs"))
}
