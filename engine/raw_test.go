package engine

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/internal/collect"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

const twentyMB = `touch ~/.agent/sessions/$1; head -c 20000000 /dev/zero; echo; `

func TestRawStreamIsKeptMaskedAndBounded(t *testing.T) {
	u := newRigFor(t, agent+auth)
	u.variables["AGENT_KEY"] = key
	first := u.run(`touch ~/.agent/sessions/$1; echo not json $AGENT_KEY; echo retrying in 2s >&2; echo noise >&2; finish ok`).wantOutput("ok")
	assert.Equal(t, first.artifact(collect.RefRaw), "not json [redacted]\n"+`{"type":"done","text":"ok"}`+"\n")
	assert.Equal(t, first.wantWarning("retrying in 2s").warned("noise"), false, "warned of the noise")

	second := u.run(twentyMB+"finish ok", resuming("last")).wantOutput("ok")
	third := u.run(twentyMB+"finish ok", resuming("last")).wantOutput("ok")
	total := 0
	for _, run := range []*followed{first, second, third} {
		info, err := os.Stat(filepath.Join(u.State, "runs", run.id, "raw.jsonl"))
		assert.NoError(t, err)
		assert.Equal(t, info.Mode().Perm(), 0o600)
		total += int(info.Size())
	}
	if total != 32_000_000 || second.warned("32 MB") || !third.warned("32 MB") {
		t.Errorf("the session kept %d bytes\n%s", total, third)
	}

	off := u.run(`finish ok`, with(`"no_raw_log": true`)).wantOutput("ok")
	if err := u.engine.Artifact(off.id, collect.RefRaw, io.Discard); !errors.Is(err, request.ErrNotFound) {
		t.Errorf("with no raw log: %v", err)
	}
}

func TestUsageFromAReportKeepsTheRawStreamsCount(t *testing.T) {
	u := newRigFor(t, strings.Replace(agent, "env: {", `env: {REPORT: "{report.path}", `, 1)+`  report:
    format: json
    event_map: [{emit: [{event: usage, with: {input_tokens: $.input, running_total: session}}]}]
`)
	u.run(twentyMB + `echo '{"input":100}' > $REPORT; finish ok`).wantOutput("ok")
	run := u.run(twentyMB+`echo '{"input":130}' > $REPORT; finish ok`, resuming("last")).wantWarning("32 MB")
	assert.Equal(t, run.result.Usage.InputTokens, 30, "new tokens")
}
