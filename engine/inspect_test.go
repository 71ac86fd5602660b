package engine

import (
	"slices"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func TestExplainSaysWhoseRuleDecides(t *testing.T) {
	u := newRig(t, "    network: allowlist\n    allow: [adapter.test]\n"+brokered)
	u.variables["MODEL_KEY"] = key
	req := u.request("unused", with(`"allow": ["*.request.test"]`))
	for host, want := range map[string]struct{ allowed, fromAdapter, brokered bool }{
		"adapter.test":   {allowed: true, fromAdapter: true},
		"a.request.test": {allowed: true},
		"request.test":   {},
		"provider.test":  {brokered: true},
	} {
		got, err := u.engine.Explain(t.Context(), req, host, 443)
		assert.NoError(t, err)
		if got.Allowed != want.allowed || got.FromAdapter != want.fromAdapter || got.Brokered != want.brokered || got.AuthMode != "api_key" {
			t.Errorf("%s: got %+v", host, got)
		}
	}
	req.Adapter = ""
	got, err := u.engine.Explain(t.Context(), req, "adapter.test", 443)
	assert.NoError(t, err)
	assert.Equal(t, got.Allowed, false, "allowed with no adapter")
}

func TestAnAdapterIsDescribedWithItsApprovalAndItsCredential(t *testing.T) {
	u := newRigFor(t, agent+auth)
	describe := func() request.AdapterInfo {
		infos, err := u.engine.Adapters(t.Context(), u.Adapter, u.Repo)
		assert.NoError(t, err)
		return infos[0]
	}
	if info := describe(); !info.Approved || info.Bundled || !slices.Equal(info.CredentialEnv, []string{"AGENT_KEY"}) {
		t.Errorf("got %+v", info)
	}
	u.Write(u.Adapter, "", strings.Replace(agent+auth, "mkdir -p", "mkdir -pv", 1))
	assert.Equal(t, describe().Approved, false, "approved after a change")
	changed, err := u.engine.Adapter(t.Context(), u.Adapter, u.Repo)
	assert.NoError(t, err)
	changes, err := changed.Changes()
	assert.NoError(t, err)
	assert.Contains(t, changes, "mkdir -pv")

	found, err := FindCredential(changed.Adapter, u.Home, func(string) string { return key })
	assert.NoError(t, err)
	assert.Equal(t, found, "api_key, from AGENT_KEY")

	all, err := u.engine.Adapters(t.Context(), "", u.Repo)
	assert.NoError(t, err)
	if !slices.ContainsFunc(all, func(info request.AdapterInfo) bool { return info.ID == "echo" && info.Bundled && info.Approved }) {
		t.Errorf("echo is not among %+v", all)
	}
}
