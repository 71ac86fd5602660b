package sandbox

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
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
	w := world.Parallel(t)
	w.Write(w.Home, ".tool/login.json", `{"access_token": "`+fakeLogin+`"}`)
	w.Write(w.Home, ".ssh/id", "private")
	defer assert.Freeze(t, w.Home)()
	run := w.Run(w.Shell(auth), `cd; say $(find . -type f ! -path "*git*config") $(cut -d'"' -f4 .tool/login.json)
		cp .tool/login.json /tmp; echo changed >.tool/login.json && mkdir -p a/b && chmod 0 a && finish ok`).Want(event.Success, "")
	assert.Equal(t, world.Bodies[*event.Message](run)[0].Text, "./.tool/login.json [redacted]")
	assert.Nowhere(t, w.State, fakeLogin, "/sandbox")
}

func TestSecretsAreScrubbed(t *testing.T) {
	w := world.Parallel(t)
	const slashed, password = "/fake+base64+secret+0123", "fake-password-0123"
	w.Env["TOOL_KEY"] = fakeKey
	gate := testrig.TempDir(t)
	run := w.Start(w.Approve(adapter("secrets", "image: "+w.Image())+auth), `# `+fakeKey+`
		delta() { echo '{"type":"delta","text":"'"$1"'"}'; }
		delta "<${TOOL_KEY%-*}"; delta "-${TOOL_KEY##*-}> $AWS_SECRET $DATABASE_URL $KEY_FILE "
		wget -q "http://$TOOL_KEY.test/"
		delta waiting.; until [ -e /gate/open ]; do sleep 0.05; done
		echo "bad key $TOOL_KEY" >&2; finish "$TOOL_KEY"; exit 1`,
		"--mount", gate+":/gate", "--env", "AWS_SECRET="+slashed, "--env", "KEY_FILE=/etc/tool/key.pem",
		"--env", "DATABASE_URL=postgres://app:"+password+"@db/app")
	run.Await("waiting.")
	var inspected json.RawMessage
	w.Engine.API(t, http.MethodGet, "/containers/paddock-"+run.ID+"/json", &inspected)
	assert.Contains(t, string(inspected), "/workspace")
	w.Write(gate, "open", "")
	run.Wait().Want(event.Failure, event.ReasonExitCode)

	var said strings.Builder
	for _, message := range world.Bodies[*event.Message](run) {
		said.WriteString(message.Text)
	}
	assert.Equal(t, said.String(), "<[redacted]> [redacted] postgres://app:[redacted]@db/app /etc/tool/key.pem waiting.")
	assert.Contains(t, run.Result.StderrTail, "bad key [redacted]")
	assert.Equal(t, world.Bodies[*event.Egress](run)[0].Host, "[redacted].test")
	assert.Equal(t, run.Warned("secrets"), false)
	for _, secret := range []string{fakeKey, slashed, password} {
		assert.Lacks(t, run.Stdout+run.Stderr+string(inspected), secret)
		assert.Nowhere(t, w.State, secret)
	}
}

func TestErrorsAreScrubbed(t *testing.T) {
	w := world.Parallel(t)
	w.Env["TOOL_KEY"] = fakeKey
	shell := w.Shell(auth)
	for _, flags := range [][]string{{"--base-ref", fakeKey}, {"--image", "localhost/" + fakeKey}, {"--credential-env", fakeKey}} {
		run := w.Run(append(flags, shell, "true")...)
		if run.Code == 0 || run.Stderr == "" {
			t.Errorf("%s was accepted", flags[0])
		}
		assert.Lacks(t, run.Stdout+run.Stderr, fakeKey)
	}
}

func TestADiffThatHoldsASecretWarns(t *testing.T) {
	t.Parallel()
	for kind, write := range map[string]string{"text": `echo "k=$TOOL_KEY" >.env`, "binary": `printf '\0%s' "$TOOL_KEY" >blob`} {
		t.Run(kind, func(t *testing.T) {
			w := world.Parallel(t)
			w.Env["MINE"], w.Adapter = fakeKey+"\n", w.Shell(auth)
			run, _ := w.Script(write, "--credential-env", "MINE")
			run.WantWarning("the diff holds one of this run's secrets")
			info, err := os.Stat(w.State)
			assert.NoError(t, err)
			assert.Equal(t, info.Mode().Perm(), 0o700)
		})
	}
}
