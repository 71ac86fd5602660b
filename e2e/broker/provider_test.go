package broker_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/mockmodel"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

const search = `wget -Y off -qO- --header "x-api-key: $MODEL_KEY" --post-data '{"tools":[{"type":"web_search_20250305"}]}' "$MODEL_URL/v1/messages" >/dev/null && finish searched || finish refused`

func TestAProviderToolNeedsTheFlag(t *testing.T) {
	model := answers(1)
	r := newRig(t, model)
	refused := r.run(search).Want(event.Success, "").WantWarning(`"tools.type" set to "web_search_20250305". --provider-tools`)
	assert.Equal(t, refused.Result.Output, "refused")
	assert.Equal(t, world.Bodies[*event.Egress](refused)[0].Reason, "broker_provider_tool")
	assert.Equal(t, len(model.Requests()), 0)

	allowed := r.run(search, "--provider-tools").Want(event.Success, "").WantWarning("past the allowlist")
	assert.Equal(t, allowed.Result.Output, "searched")
	assert.Equal(t, r.run(search, "--resume", allowed.ID).Want(event.Success, "").Result.Output, "refused", "a resume without the flag")
}

func TestNoHintSuggestsAllowingTheProvider(t *testing.T) {
	r := newRig(t, answers(0))
	out := r.Must("run", "--config", "base_url="+r.gateway, r.adapter,
		`for host in provider.test gateway.test other.test; do wget -qO- http://$host; wget -Y off -qO- http://$host; done; finish ok`)
	assert.Contains(t, out, "provider.test:80 (the model's provider", "gateway.test (the model's provider", "--allow other.test")
	assert.Lacks(t, out, "--allow provider.test", "--allow gateway.test")
	shell := r.Paddock("shell", r.adapter, "--", "sh", "-c", "wget -qO- http://provider.test; wget -qO- http://other.test")
	assert.Contains(t, shell.Stderr, "--allow other.test")
	assert.Lacks(t, shell.Stderr, "--allow provider.test")
	r.run("finish ok", "--allow", "*.test").WantWarning("provider.test is on the allowlist")
}

// The harness speaks before it answers, and would be stopped then if its words made the engine look at the cap.
func TestOverloadsCostNothingAndTheAnswerThatCrossesTheCapIsKept(t *testing.T) {
	overloaded := mockmodel.Turn{Error: &mockmodel.HTTPError{
		Status: http.StatusOK, Body: "event: error\ndata: " + `{"type":"error","error":{"type":"overloaded_error"}}` + "\n\n",
	}}
	r := newRig(t, mockmodel.New(append(slices.Repeat([]mockmodel.Turn{overloaded}, 5), mockmodel.Turn{Text: "Hello."})...))
	run := r.run(`for i in $(seq 6); do call claude-sonnet-4-6 >/dev/null; done; say thinking; for i in $(seq 20); do wget -qO- http://other.test; done; finish the answer`,
		"--max-cost", "0.001", "--max-turns", "1").Want(event.BudgetExceeded, event.ReasonMaxCost)
	assert.Equal(t, run.Result.Output, "the answer")
	if usage := world.Bodies[*event.Usage](run); len(usage) != 1 || usage[0].Model != "claude-sonnet-4-6" || run.Result.Usage.Partial {
		t.Errorf("want one whole call, with its model\n%s", run)
	}
}
