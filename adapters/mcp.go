package adapters

import "strings"

// TakesMCP reports whether the adapter tells its harness of a tool gateway.
func (a *Adapter) TakesMCP() bool {
	used := a.Spec.usedVariables()
	return used["task.mcp_config"] || used["task.mcp_url"]
}

// MCPGrant spells a gateway's tools for [Inputs].Grant. It is empty if the adapter has no way to grant them.
func (a *Adapter) MCPGrant(gateway string, tools []string) (grant []string) {
	if len(a.Spec.Grant.Arg) == 0 || a.Spec.Launch.MCPToolName == "" {
		return nil
	}
	for _, tool := range tools {
		grant = append(grant, strings.NewReplacer("{gateway}", gateway, "{tool}", tool).Replace(a.Spec.Launch.MCPToolName))
	}
	return grant
}
