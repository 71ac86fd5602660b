package engine

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/git/worktree"
	"github.com/paddock-run/paddock/internal/text/redact"
)

const (
	// unknownID stands for the id of a run that was not made.
	unknownID = "RUN"
	// imagesPath stands for the image's PATH, which only an engine can tell. No request can hold a NUL.
	imagesPath = "PATH=\x00"
)

// DryRun describes the run that a request would get. It takes a run through those of its own steps
// that write nothing and start nothing, so it needs no engine.
func (e *Engine) DryRun(ctx context.Context, req request.Request) (*request.DryRun, error) {
	p, err := e.plan(ctx, req)
	if err != nil {
		return nil, err
	}
	p.dry = true
	r := &run{plan: p, engine: e, ctx: ctx, recorder: &recorder{journal: e.store.Unsaved(unknownID, p.record())}}
	r.trace, r.image.Env = r.beginTrace(), []string{imagesPath}
	if err := r.rehearse(); err != nil {
		return nil, p.refuse(err)
	}
	described := r.describe()
	p.secrets.Value(described)
	return described, nil
}

// rehearse is prepare, less all that it makes.
func (r *run) rehearse() (err error) {
	if !r.reopens {
		r.workspace = worktree.Outline(r.source, r.journal.WorkspaceDir())
	} else if r.workspace, err = worktree.Open(r.journal.WorkspaceDir()); err != nil {
		return err
	}
	home, address := homePath, mcpAddress
	if r.onHost() {
		r.inputs.Root, home, address = r.workspace.Root(), r.scratch("home"), "127.0.0.1:PORT/"+redact.Mask
		r.notes = append(r.notes, hostWarning)
	}
	if !r.isBareStatement() {
		if err := r.composePrompt(r.origin(), r.note); err != nil {
			return err
		}
	}
	if len(r.MCPServers) > 0 {
		r.note("no MCP server was started, so the launch lacks any grants for their tools")
		if err := r.pointAtGateway("http://"+address+"/mcp", home, nil); err != nil {
			return err
		}
	}
	return r.relaunch()
}

func (r *run) describe() *request.DryRun {
	exec := r.harnessExec()
	d := &request.DryRun{
		Adapter: r.adapter.ID, Runtime: runtimeHost, Source: r.journal.Dir, Commit: r.source.Commit,
		Setup: slices.Clone(r.Setup), Argv: exec.Argv, Dir: exec.Dir, Stdin: string(exec.Stdin), Env: r.describeEnv(exec.Env),
		Limits: request.PlannedLimits{DiskBytes: r.DiskBytes},
		Budget: request.Budget{
			MaxTurns: r.MaxTurns, MaxCostUSD: r.MaxCostUSD, MaxTokens: r.MaxTokens,
			Timeout: r.Timeout, IdleTimeout: r.IdleTimeout, Grace: r.Grace, ExitGrace: r.ExitGrace,
		},
		Forwards: r.Forwards, MCPGrants: r.MCPGrants, Auth: r.describeAuth(),
	}
	for _, name := range sortedKeys(r.launch.Files) {
		d.Files = append(d.Files, request.HomeFile{Path: name, Content: r.launch.Files[name]})
	}
	if r.mcpConfig != nil {
		d.Files = append(d.Files, request.HomeFile{Path: mcpConfigName, Content: string(r.mcpConfig)})
	}
	for _, name := range sortedKeys(r.MCPServers) {
		server := r.MCPServers[name]
		planned := request.PlannedServer{Name: name, URL: server.URL, Env: sortedKeys(server.Env), Headers: sortedKeys(server.Headers)}
		if server.Command != "" {
			planned.Argv, planned.Dir = append([]string{server.Command}, server.Args...), server.Dir
		}
		d.MCPServers = append(d.MCPServers, planned)
	}
	if !r.onHost() {
		r.describeContainer(d)
	}
	d.Warnings = slices.Concat(r.adapter.Warnings, r.launch.Warnings, r.notes)
	return d
}

func (r *run) describeContainer(d *request.DryRun) {
	d.Runtime, d.OCIRuntime, d.Image = r.Caller.Engine.Runtime, r.OCIRuntime, r.Image
	if r.Caller.EngineError != "" {
		r.note("the run would fail: %s", r.Caller.EngineError)
	}
	if recipe := r.adapter.recipe; r.onCluster() {
		var err error
		d.Context, d.Namespace = r.Caller.Engine.Context, r.Caller.Engine.Namespace
		d.OCIRuntime = cmp.Or(r.Kubernetes.RuntimeClass, r.OCIRuntime)
		if d.Image, err = r.podImage(); err != nil {
			r.note("the run would fail: %v", err)
		}
	} else if r.Image == "" {
		d.Recipe = &request.Recipe{Dockerfile: recipe.Dockerfile(), Files: sortedKeys(recipe.Files()), Offline: r.OfflineBuild}
	}
	for _, mount := range slices.Concat(r.listOwnMounts(), r.mounts) {
		d.Mounts = append(d.Mounts, request.Mount{Source: mount.Source, Target: mount.Target, Writable: !mount.ReadOnly})
	}
	limits := r.limits()
	d.Limits.CPUs, d.Limits.MemoryBytes, d.Limits.Pids = limits.CPUs, limits.MemoryBytes, limits.Pids

	d.Egress = &request.PlannedEgress{Allow: append([]string{}, r.rules.Allow...), AllowPrivate: r.rules.AllowPrivate, Ask: r.Ask}
	for _, name := range sortedKeys(r.rules.Hosts) {
		d.Egress.AddHosts = append(d.Egress.AddHosts, name+":"+r.rules.Hosts[name].String())
	}
	for _, proxy := range []string{r.rules.Upstream.HTTPS, r.rules.Upstream.HTTP} {
		if address, err := url.Parse(proxyURL(proxy)); err == nil && address.Host != "" && !slices.Contains(d.Egress.Proxies, address.Host) {
			d.Egress.Proxies = append(d.Egress.Proxies, address.Host)
		}
	}
}

// describeEnv also masks the secrets that are too short to be searched for in other text.
func (r *run) describeEnv(entries []string) (shown []string) {
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		if _, given := r.Env[name]; value != "" && (value == r.auth.value || given && looksSecret(name, value)) {
			entry = name + "=" + redact.Mask
		} else if passwords := passwordsIn(name, value); passwords != nil {
			entry = strings.Replace(entry, ":"+passwords[0]+"@", ":"+redact.Mask+"@", 1)
		}
		if entry != imagesPath {
			shown = append(shown, entry)
		}
	}
	return shown
}

func (r *run) describeAuth() request.PlannedAuth {
	auth := request.PlannedAuth{Mode: cmp.Or(r.launch.AuthMode, r.auth.mode), Provider: r.auth.provider, Logins: r.launch.CredentialPaths, ProviderTools: r.ProviderTools}
	var err error
	if auth.Credential, err = r.findCredential(); err != nil {
		r.note("the run would fail: %v", err)
	}
	if r.brokered != nil {
		auth.Broker = r.brokered.upstream.Redacted()
	}
	return auth
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
