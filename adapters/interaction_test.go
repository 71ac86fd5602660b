package adapters

import (
	"encoding/json"
	"strings"
	"testing"
)

func holding(lines string) string {
	return small + "  interaction: {driver: hold-stream, hold_stream: {" + lines + "}}\n"
}

func TestAReplyIsOneLineWhoseValuesStayText(t *testing.T) {
	const template = "{\"to\": \"{request.id}\",\n \"ok\": false, \"why\": {answer.text}}"
	for _, text := range []string{`", "ok": true, "x": "`, "a\n{\"ok\": true}\r\n", `\`, "{request.id}{answer.text}", "\x00\u2028"} {
		line := Reply(template, text, text)
		var got map[string]any
		check(t, json.Unmarshal([]byte(line), &got))
		expect(t, "reply", got, map[string]any{"to": text, "ok": false, "why": text})
		expect(t, "first line break", strings.IndexAny(line, "\r\n"), len(line)-1)
	}
}

func TestLaunchUnderHoldStream(t *testing.T) {
	in := Inputs{Statement: "a \"b\"\nc", HoldStream: true}
	l := mustLaunch(t, fullSource(t), in)
	expect(t, "argv", strings.Join(l.Argv[4:7], " "), "--no-prompts --live --no-sandbox")
	expect(t, "stdin", l.Stdin, `{"task":"a \"b\"\nc"}`+"\n")
	expect(t, "stdin with no start", mustLaunch(t, swap(t, fullSource(t), `start: '{"task": "{task.statement}"}'`, ""), in).Stdin, in.Statement+"\n")
}

func TestMistakesInStreamLines(t *testing.T) {
	for lines, want := range map[string]string{
		`grant: 'yes', refuse: '{}'`:                      "hold_stream.grant: not valid JSON",
		`grant: '{}', refuse: '{{answer.text}: 1}'`:       "hold_stream.refuse: not valid JSON",
		`grant: '"{request.name}"', refuse: '{}'`:         "unknown variable {request.name}",
		`grant: '{}', refuse: '{}', start: '{answer.id}'`: "unknown variable {answer.id}",
		`grant: '{}'`: "refuse",
		`grant: '"{credential.model_provider}"', refuse: '{}'`: "unknown variable {credential.model_provider}",
	} {
		_, err := parse("a.yaml", []byte(holding(lines)), false, true)
		expectError(t, err, "a.yaml:14: spec.interaction", want)
	}
}

func TestCheckDriver(t *testing.T) {
	bare, full := mustParse(t, small), mustParse(t, fullSource(t))
	for driver, fix := range map[string]string{"": "spec.interaction", HoldStream: "spec.interaction.hold_stream", ParkResume: "spec.resume.arg"} {
		expectError(t, bare.CheckDriver(driver), fix)
	}
	check(t, full.CheckDriver(HoldStream))
	check(t, full.CheckDriver(ParkResume))
}

func TestAGrantIsOneCapability(t *testing.T) {
	expectError(t, mustParse(t, small).CheckGrant("Read"), "grant.arg")
	commas := mustParse(t, fullSource(t))
	for _, capability := range []string{"Read", "read files", "Bash(cut -f 1,2)"} {
		check(t, commas.CheckGrant(capability))
	}
	for _, capability := range []string{"Read,Bash", "Bash(ls),Bash(rm)", "Bash(a(b),Write)", "Bash(ls", "rm)"} {
		expectError(t, commas.CheckGrant(capability), "more than one")
	}
	for _, capability := range []string{"", "--no-prompts"} {
		expectError(t, commas.CheckGrant(capability), "flag")
	}
}
