package broker_test

import (
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/assert"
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
