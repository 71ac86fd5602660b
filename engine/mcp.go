package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"sync"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/fsutil/hostpath"
	"github.com/paddock-run/paddock/internal/mcpgate"
)

// mcpConfigName is in the private home.
const mcpConfigName = ".paddock-mcp.json"

// tooling is a run's tool gateway. It is zero without MCP servers.
type tooling struct {
	gateway   *mcpgate.Gateway
	mcpConfig []byte
}

func (p *plan) planMCP() error {
	for _, name := range slices.Sorted(maps.Keys(p.MCPServers)) {
		server := p.MCPServers[name]
		for _, secret := range mcpgate.Secrets(server) {
			p.hide(secret)
		}
		if dir := p.source.Workdir; dir != "" && server.Command != "" && hostpath.Holds(dir, server.Dir) {
			p.notes = append(p.notes, fmt.Sprintf("the MCP server %s runs on the host inside --workdir, so it may load files that the harness writes: give it another directory", name))
		}
	}
	if err := mcpgate.Check(p.MCPServers, p.MCPGrants); err != nil {
		return err
	}
	if len(p.MCPServers) > 0 && !p.adapter.TakesMCP() {
		return fmt.Errorf("adapter %s cannot tell its harness of MCP servers: use {task.mcp_config} or {task.mcp_url} in its launch, or leave out --mcp", p.adapter.ID)
	}
	return nil
}

// prepareMCP starts the servers, and gives the launch its way to them.
func (r *run) prepareMCP(ctx context.Context) (err error) {
	if len(r.MCPServers) == 0 {
		return nil
	}
	config := mcpgate.Config{
		Servers: r.MCPServers, Grants: r.MCPGrants, Path: "/mcp", CACerts: []byte(r.CACerts), Proxy: *cmp.Or(r.Caller.Proxy, &request.Proxy{}),
		Secrets: &r.secrets, Warn: r.warn, Begin: r.beginToolCall,
	}
	address, home := mcpAddress, homePath
	if r.onHost() { // whose loopback other users share
		token := rand.Text()
		r.hide(token)
		config.Path, home = "/"+token+"/mcp", r.scratch("home")
	}
	if r.gateway, err = mcpgate.Open(ctx, config); err != nil {
		return failed(event.ReasonMCP, err)
	}
	r.onTeardown(func() error {
		r.gateway.Close()
		return nil
	})
	if r.onHost() {
		if address, err = r.listenForMCP(); err != nil {
			return failed(event.ReasonMCP, err)
		}
	}
	tools := r.gateway.Tools()
	r.passed("mcp", fmt.Sprintf("tools offered: %d", len(tools)))
	return r.pointAtGateway("http://"+address+config.Path, home, tools)
}

func (r *run) pointAtGateway(url, home string, tools []string) (err error) {
	r.inputs.MCPURL, r.inputs.MCPConfig = url, filepath.Join(home, mcpConfigName)
	r.inputs.Grant = append(r.inputs.Grant, r.adapter.MCPGrant(mcpgate.Name, tools)...)
	r.mcpConfig, err = json.Marshal(map[string]any{
		"mcpServers": map[string]any{mcpgate.Name: map[string]string{"type": "http", "url": r.inputs.MCPURL}},
	})
	return err
}

// listenForMCP stands in for the sandbox's loopback under the host runtime.
func (r *run) listenForMCP() (address string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(r.guard(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(r.guard(func() { r.gateway.Serve(ctx, conn) }))
		}
	}))
	r.onTeardown(func() error {
		defer serving.Wait()
		cancel()
		return listener.Close()
	})
	return listener.Addr().String(), nil
}

func (r *run) offerMCP() {
	if r.gateway != nil {
		r.services[mcpAddress] = r.gateway.Serve
	}
}

// beginToolCall emits a call's start, and returns what emits its outcome.
func (r *run) beginToolCall(call event.ToolCall, refused bool) (end func(status string)) {
	r.egressGate.RLock()
	defer r.egressGate.RUnlock()
	if refused {
		if count := r.refusals.Add(1); count > maxRefusals {
			return func(string) {}
		} else if count == maxRefusals {
			r.stop(failed(event.ReasonRefusals, fmt.Errorf("the harness was refused %d times: grant the tools that it needs with --mcp-grant", maxRefusals)))
			r.hurry()
		}
	}
	r.emit(event.FromPaddock, new(call))
	return func(status string) {
		r.emit(event.FromPaddock, &event.ToolCall{Tool: call.Tool, ID: call.ID, Status: status})
	}
}
