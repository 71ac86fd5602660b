package adapters

import (
	"slices"
	"strings"
	"testing"
)

// The providers are not in alphabetical order.
const severalProviders = `apiVersion: swarmkit/v1
kind: ExecutorAdapter
metadata: {id: quill, name: Quill, description: Serves two providers.}
provenance: {authored_by: human, version: 1.0.0}
spec:
  launch:
    command: [quill]
    env: {LEVEL: low}
    optional_env:
      - {when: config.model, equals: big, env: {LEVEL: high}}
  config:
    provider: {values: [zenith, acme]}
    model: {default: any}
  auth:
    modes:
      subscription: {credential_env: [QUILL_TOKEN]}
      api_key:
        env: {WIRE: chat}
        args: [--model, "{config.provider}/{config.model}"]
        allow: [quill.example]
        providers:
          zenith:
            env: {ZENITH_KEY: "{credential.model_provider}"}
            allow: [zenith.example]
          acme:
            credential_env: [ACME_KEY, ACME_TOKEN]
            env: {KEY: "{credential.model_provider}", WIRE: acme}
            args: [--acme]
            allow: [acme.example]
            defaults: {model: a-2}
  stream: {format: jsonl, stderr_warnings: [Retrying]}
  event_map: [{emit: [{event: raw}]}]
`

func TestChooseProvider(t *testing.T) {
	a := mustParse(t, severalProviders)
	expect(t, "all variables", a.CredentialEnv("api_key"), []string{"ZENITH_KEY", "ACME_KEY", "ACME_TOKEN"})
	for _, c := range []struct{ mode, knob, set, want string }{
		{"api_key", "", "", "zenith: ZENITH_KEY"},
		{"api_key", "", "ACME_TOKEN", "acme: ACME_KEY ACME_TOKEN"},
		{"api_key", "", "ACME_KEY ZENITH_KEY", "zenith: ZENITH_KEY"},
		{"api_key", "acme", "ZENITH_KEY", "acme: ACME_KEY ACME_TOKEN"},
		{"subscription", "acme", "ACME_KEY", ": QUILL_TOKEN"},
	} {
		isSet := func(name string) bool { return slices.Contains(strings.Fields(c.set), name) }
		provider, variables, err := a.ChooseProvider(c.mode, map[string]string{"provider": c.knob}, isSet)
		check(t, err)
		expect(t, c.mode+" "+c.knob+" "+c.set, provider+": "+strings.Join(variables, " "), c.want)
	}
	_, _, err := a.ChooseProvider("api_key", map[string]string{"provider": "acne"}, nil)
	expectError(t, err, `did you mean "acme"`)
}

func TestLaunchHasOneProvider(t *testing.T) {
	l := mustLaunch(t, severalProviders, Inputs{Credential: "k", Provider: "acme"})
	expect(t, "argv", strings.Join(l.Argv, " "), "quill --model acme/a-2 --acme")
	expect(t, "env", l.Env, map[string]string{"KEY": "k", "WIRE": "acme", "LEVEL": "low"})
	expect(t, "allow", l.Allow, []string{"quill.example", "acme.example"})

	l = mustLaunch(t, severalProviders, Inputs{Credential: "k", Config: map[string]string{"provider": "zenith", "model": "big"}})
	expect(t, "argv", strings.Join(l.Argv, " "), "quill --model zenith/big")
	expect(t, "env", l.Env, map[string]string{"ZENITH_KEY": "k", "WIRE": "chat", "LEVEL": "high"})
	expect(t, "allow", l.Allow, []string{"quill.example", "zenith.example"})
}

func TestLaunchNeverGuessesWhoseAKeyIs(t *testing.T) {
	a := mustParse(t, severalProviders)
	_, err := a.Launch(Inputs{Credential: "k"})
	expectError(t, err, "--config provider=zenith or acme")
	_, err = a.Launch(Inputs{Credential: "k", Provider: "acme", Config: map[string]string{"provider": "zenith"}})
	expectError(t, err, "make them agree")
}

func TestProviderMistakes(t *testing.T) {
	for _, c := range [][3]string{
		{"[ACME_KEY, ACME_TOKEN]", "[ZENITH_KEY]", "ZENITH_KEY is also read for zenith"},
		{"{values: [zenith, acme]}", "{default: acme}", "with no default"},
		{"[zenith, acme]", "[zenith]", `"acme" is not among the knob's values`},
		{"{model: a-2}", "{engine: a-2}", "defaults.engine: not a knob"},
		{"[acme.example]", `["not a host"]`, "providers.acme.allow[0]"},
		{"[--acme]", `["{config.nope}"]`, "providers.acme.args[0]"},
		{"when: config.model", "when: config.nope", "optional_env[0].when"},
		{"[Retrying]", `[""]`, "stderr_warnings[0]"},
	} {
		_, err := parse("quill.yaml", []byte(swap(t, severalProviders, c[0], c[1])), true, true)
		expectError(t, err, c[2])
	}
}

func TestReviewShowsProviders(t *testing.T) {
	a := mustParse(t, severalProviders)
	before := a.Review(BuildInputs{})
	for _, line := range []string{
		"+ with api_key for acme: --acme",
		"with api_key for acme: KEY={credential.model_provider}",
		"with api_key for acme: ACME_KEY ACME_TOKEN",
		"with api_key for zenith: ZENITH_KEY",
		"with api_key for acme: acme.example",
		"default with api_key for acme: model=a-2",
		"providers with api_key, in order: zenith acme",
		`if config.model is "big": LEVEL=high`,
		"warnings from stderr: Retrying",
	} {
		if !strings.Contains(before.Text, "  "+line+"\n") {
			t.Errorf("no line %q in:\n%s", line, before.Text)
		}
	}
	providers := a.Spec.Auth.Modes["api_key"].Providers
	zenith := providers["zenith"]
	zenith.Rank = 2
	providers["zenith"] = zenith
	if after := a.Review(BuildInputs{}); after.Fingerprint == before.Fingerprint || after.Text == before.Text {
		t.Error("the order of the providers is not reviewed")
	}
}
