package adapters

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func mustLaunch(t *testing.T, source string, in Inputs) *Launch {
	t.Helper()
	l, err := mustParse(t, source).Launch(in)
	check(t, err)
	return l
}

func TestLaunchWithEverything(t *testing.T) {
	got := mustLaunch(t, fullSource(t), Inputs{
		Statement: "Say {credential.model_provider}", BaseRef: "main", Root: "/workspace", MCPConfig: "/mcp.json",
		ResumeToken: "old", SessionID: "new", Credential: "k", Grant: []string{"Read", "Bash(ls -l)"},
		MaxTurns: 5, MaxCostUSD: 0.25, WallClock: 61 * time.Second, Config: map[string]string{"model": "m"},
	})
	expect(t, "launch", got, &Launch{
		Argv: []string{
			"quill", "--json", "--depth", "1.10", "--turns", "5", "--model", "m", "--spend", "0.25", "--no-prompts", "--no-sandbox",
			"--resume", "old", "--tools", "Read,Bash(ls -l)", "--key", "k", "--usage", reportName, "-",
		},
		Env: map[string]string{
			"QUILL_MODEL": "model=m", "QUILL_PLAIN": `${HOME} {"a":{"b":1}} {tool}`, "QUILL_RETRIES": "9", "QUILL_KEY": "k", "QUILL_HEADER": "Bearer k",
		},
		Stdin: "Say {credential.model_provider}",
		Files: map[string]string{
			".quill/settings.json": `{"note": "\"Say {credential.model_provider}\\", "model": "m", "turns": 5}`,
			".quill/root":          "/workspace main /mcp.json 2",
		},
		ReportPath: reportName,
		Config:     map[string]string{"model": "m", "mode": "bypass"},
		Allow:      []string{"*.docs.example", "api.quill.example"},
		SessionID:  "old",
		AuthMode:   "api_key",
	})
}

func TestLaunchOnTheHostWithLittle(t *testing.T) {
	l := mustLaunch(t, fullSource(t), Inputs{SessionID: "new", OnHost: true})
	expect(t, "argv", strings.Join(l.Argv, " "), "quill --json --depth 1.10 --session new --login --usage "+reportName+" -")
	expect(t, "env", sortedKeys(l.Env), []string{"QUILL_PLAIN", "QUILL_RETRIES"})
	expect(t, "retries", l.Env["QUILL_RETRIES"], "3")
	expect(t, "config", l.Config, map[string]string{"mode": "ask"})
	expect(t, "settings", l.Files[".quill/settings.json"], `{"note": "\"\\", "model": null, "turns": null}`)
	expect(t, "allow", l.Allow, []string{"*.docs.example", "login.quill.example"})
	expect(t, "login", l.CredentialPaths, []string{".quill/login"})
	expect(t, "write back", l.WriteBack, []WriteBack{{".quill/login/token.json", []string{"account.id"}}})
	expect(t, "session", l.SessionID, "new")
}

func TestUnsetVariablesDropTheirGroup(t *testing.T) {
	l := mustLaunch(t, fullSource(t), Inputs{AuthMode: "api_key", Config: map[string]string{"model": "m", "mode": "ask"}})
	expect(t, "argv", strings.Join(l.Argv, " "), "quill --json --depth 1.10 --no-sandbox --usage "+reportName+" -")
}

func TestLaunchOfAPublishedFile(t *testing.T) {
	source := small + "    env: {KEY: '{credential.model_provider}', M: '{config.model}'}\n  sandbox: {allow: [a.example]}\n"
	l := mustLaunch(t, source, Inputs{Statement: "- a list", SessionID: "new", Credential: "k", Config: map[string]string{"model": "m"}})
	expect(t, "argv", l.Argv, []string{"small", "- a list"})
	expect(t, "env", l.Env, map[string]string{"KEY": "k", "M": "m"})
	expect(t, "allow under deny", len(l.Allow), 0)
	expect(t, "report, session, mode", l.ReportPath+l.SessionID+l.AuthMode, "")
	expect(t, "warnings", len(l.Warnings), 1)
	expect(t, "credential env", mustParse(t, source).CredentialEnv(""), []string{"KEY"})
	expect(t, "warnings after --", len(mustLaunch(t, swap(t, small, "[small,", "[small, --,"), Inputs{Statement: "-a"}).Warnings), 0)
}

func TestLaunchRefuses(t *testing.T) {
	full := fullSource(t)
	const secret = "fake-secret"
	for _, c := range []struct {
		source string
		in     Inputs
		want   string
	}{
		{full, Inputs{Config: map[string]string{"engine": "m"}}, `"engine": the known ones are mode, model`},
		{small, Inputs{Config: map[string]string{"model": "m"}}, "has none"},
		{full, Inputs{Config: map[string]string{"mode": "x"}}, "one of: ask, bypass"},
		{full, Inputs{Config: map[string]string{"mode": "bypass"}, OnHost: true}, "only allowed inside a container"},
		{full, Inputs{AuthMode: "magic"}, "--auth api_key or subscription"},
		{full, Inputs{ResumeToken: "--no-prompts"}, "not safe"},
		{full, Inputs{ResumeToken: "a --no-prompts"}, "not safe"},
		{full, Inputs{ResumeToken: "a\n"}, "not safe"},
		{full, Inputs{SessionID: "-x"}, "not safe"},
		{full, Inputs{Grant: []string{"--no-prompts"}}, "flag"},
		{full, Inputs{Credential: secret + "\x00"}, "NUL"},
		{small, Inputs{ResumeToken: "a"}, "cannot resume"},
		{small, Inputs{Statement: "a\x00"}, "launch.stdin"},
		{small, Inputs{Statement: strings.Repeat("a", 128<<10)}, "128 KiB: shorten it, or pass the text on stdin"},
		{small + "    env: {A: '{credential.model_provider}'}\n", Inputs{Credential: strings.Repeat(secret, 20_000)}, "variable A would be"},
		{swap(t, small, "[small,", "['{config.program}',"), Inputs{}, "is empty"},
	} {
		_, err := mustParse(t, c.source).Launch(c.in)
		expectError(t, err, c.want)
		if err != nil && strings.Contains(err.Error(), secret) {
			t.Errorf("the error holds the credential: %.200v", err)
		}
	}
	mustLaunch(t, small, Inputs{Statement: strings.Repeat("a", 128<<10-1)})
	mustLaunch(t, full, Inputs{Statement: strings.Repeat("\x00", 256<<10)})
}

func TestValuesStayTextInJSON(t *testing.T) {
	a := mustParse(t, fullSource(t))
	pieces := []string{`"`, `\`, `","x":"`, "{task.statement}", "}", "\n", "\x00", "é", "\u2028", "$1", "null"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		var text string
		for range 1 + random.IntN(6) {
			text += pieces[random.IntN(len(pieces))]
		}
		model := "m" + strings.ReplaceAll(text, "\x00", "")
		l, err := a.Launch(Inputs{Statement: text, MaxTurns: 2, Config: map[string]string{"model": model}})
		check(t, err)
		var got map[string]any
		check(t, json.Unmarshal([]byte(l.Files[".quill/settings.json"]), &got))
		expect(t, "settings", got, map[string]any{"note": `"` + text + `\`, "model": model, "turns": 2.0})
	}
}

func TestChooseAuth(t *testing.T) {
	full := mustParse(t, fullSource(t))
	for _, c := range []struct {
		adapter   *Adapter
		requested string
		haveKey   bool
		want      string
	}{
		{full, "", false, "subscription"},
		{full, "", true, "api_key"},
		{full, "subscription", true, "subscription"},
		{full, "api_key", false, "api_key"},
		{mustParse(t, small), "api_key", true, ""},
		{mustParse(t, small+"  auth: {modes: {subscription: {}}}\n"), "", true, "subscription"},
		{mustParse(t, small+"  auth: {modes: {api_key: {}}}\n"), "", false, "api_key"},
	} {
		got, err := c.adapter.ChooseAuth(c.requested, c.haveKey)
		check(t, err)
		expect(t, "mode", got, c.want)
	}
	expect(t, "api_key", full.CredentialEnv("api_key"), []string{"QUILL_KEY"})
	expect(t, "subscription", full.CredentialEnv("subscription"), []string{"QUILL_TOKEN"})
}
