// Package broker_test drives the key broker through the CLI, with a shell script for a harness.
package broker_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/mockmodel"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

const (
	key = "sk-fake-0123456789abcdef"
	// call is a shell function that makes one model call.
	call = `call() { wget -Y off -qO- --header "x-api-key: $MODEL_KEY" --post-data '{"model":"'${1:-m}'","stream":true}' "$MODEL_URL/v1/messages"; }; `
)

const brokered = `  config: {base_url: {}, model: {}}
  resume: {arg: ["{resume.token}"]}
  auth:
    modes:
      api_key:
        env: {MODEL_KEY: "{credential.model_provider}", MODEL_URL: "{config.base_url}"}
        allow: [provider.test]
        broker:
          upstream: https://provider.test
          header: x-api-key
          routes: [{path: /v1/messages, format: anthropic-messages}]`

// rig is a user with a key, and a model behind a gateway. The adapter's network is deny.
type rig struct {
	*world.World
	adapter, gateway string
}

func newRig(t *testing.T, model http.Handler) *rig {
	t.Parallel()
	r := &rig{World: world.New(t)}
	server := httptest.NewServer(model)
	t.Cleanup(server.Close)
	r.adapter, r.gateway = r.Shell(brokered), fmt.Sprint("http://gateway.test:", server.Listener.Addr().(*net.TCPAddr).Port)
	r.Env["MODEL_KEY"] = key
	return r
}

func (r *rig) run(script string, flags ...string) *world.Run {
	return r.Run(slices.Concat([]string{"--add-host", "gateway.test:127.0.0.1", "--config", "base_url=" + r.gateway}, flags, []string{r.adapter, call + script})...)
}

func answers(n int) *mockmodel.Model {
	return mockmodel.New(slices.Repeat([]mockmodel.Turn{{Text: "Hello."}}, n)...)
}

func TestACallGetsTheKeyAndIsMeteredOnTheWire(t *testing.T) {
	model := answers(1)
	r := newRig(t, model)
	prices := r.Write(t.TempDir(), "prices.json", `{"m": {"input": 1000, "cached": 100, "output": 2000}}`)
	run := r.run(`call > reply.txt; spend 99; env | rev > env.txt; finish ok`, "--prices", prices, "--env", "COPY=key is "+key).Want(event.Success, "")

	if requests := model.Requests(); len(requests) != 1 || requests[0].Header.Get("X-Api-Key") != key {
		t.Errorf("the model got %+v", requests)
	}
	reversed := []byte(key)
	slices.Reverse(reversed)
	if diff := run.Diff(); !strings.Contains(diff, "Hello.") || !strings.Contains(diff, "-kcoddap si yek=YPOC") || strings.Contains(diff, string(reversed)) {
		t.Errorf("want the reply, and a token for the key:\n%s", diff)
	}
	usage := run.Result.Usage
	if len(world.Bodies[*event.Usage](run)) != 1 || usage.InputTokens != mockmodel.InputTokens || usage.CostUSD == nil || *usage.CostUSD != 0.223 {
		t.Errorf("want one call's usage, at $0.223\n%s", run)
	}
	for _, e := range run.Events {
		if e.Body.Type() == "usage" && e.Source != event.FromPaddock {
			t.Errorf("usage from %s", e.Source)
		}
	}
	if egress := world.Bodies[*event.Egress](run); len(egress) != 1 || egress[0].Host != "gateway.test" || egress[0].Rule != "broker" {
		t.Errorf("want one allowed call\n%s", run)
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	r := newRig(t, answers(0))
	prices := func(text string) []string { return []string{"--prices", r.Write(t.TempDir(), "prices.json", text)} }
	for want, flags := range map[string][]string{
		`unknown field "cache"`:    prices(`{"m": {"input": 1, "output": 1, "cache": 1}}`),
		"output is missing":        prices(`{"m": {"input": 1}}`),
		"-1 is not a price":        prices(`{"m": {"input": -1, "output": 1}}`),
		"not a JSON object":        prices(`m: 1`),
		"not an http or https URL": {"--config", "base_url=gateway.test"},
		"has a login":              {"--config", "base_url=http://me:password@gateway.test"},
		"past the key broker":      {"--env", "MODEL_URL=http://gateway.test"},
	} {
		if out := r.Paddock(slices.Concat([]string{"run"}, flags, []string{r.adapter, "finish ok"})...); out.Code != 2 || !strings.Contains(out.Stderr, want) {
			t.Errorf("want %q: %+v", want, out)
		}
	}
}
