package options

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/paddock-run/paddock/engine/request"
)

const mcpExample = `write {"mcpServers": {"NAME": {"command": "…", "args": […], "env": {…}}}}, or url and headers for an HTTP server`

var (
	mcpReference = regexp.MustCompile(`\$\{[^}]*\}?`)
	mcpVariable  = regexp.MustCompile(`^\$\{([A-Za-z_]\w*)(:-([^{}]*))?\}$`)
)

// mcpEntry is a server as most MCP clients' files have it.
type mcpEntry struct {
	Type    string            `json:"type"`
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
	Cwd     string            `json:"cwd"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
}

func mcpFiles(field *map[string]request.MCPServer) Value {
	names := func() []string { return slices.Sorted(maps.Keys(*field)) }
	return files(field, func(text, name string, isDefault bool) error { return addMCPServers(field, text, name, isDefault) }, names)
}

func addMCPServers(into *map[string]request.MCPServer, text, fileName string, isDefault bool) error {
	var file struct {
		Servers map[string]mcpEntry `json:"mcpServers"`
	}
	if err := decodeJSON(text, &file); err != nil || file.Servers == nil {
		return fmt.Errorf("not one JSON object with mcpServers: %w: %s", cmp.Or(err, errors.New("that key is missing")), mcpExample)
	}
	for _, name := range slices.Sorted(maps.Keys(file.Servers)) {
		if _, taken := (*into)[name]; taken && isDefault {
			continue
		} else if taken {
			return fmt.Errorf("the server %q is named twice: rename one", name)
		}
		server, err := file.Servers[name].server()
		// A default applies in every repository. Started in a hostile one, `npx x` or `python -m x` would run its code on the host.
		if err == nil && isDefault && server.Command != "" {
			server.Dir, err = resolve(cmp.Or(server.Dir, "."), filepath.Dir(fileName))
		}
		if err != nil {
			return fmt.Errorf("the server %q %w", name, err)
		}
		put(into, name, server)
	}
	return nil
}

func (e mcpEntry) server() (request.MCPServer, error) {
	isHTTP := slices.Contains([]string{"http", "streamable-http", "streamableHttp"}, e.Type)
	if fits := e.Type == "" || e.Type == "stdio" && e.URL == "" || isHTTP && e.Command == ""; !fits {
		return request.MCPServer{}, fmt.Errorf("has the type %q: use stdio with a command, or http with the url of a streamable HTTP endpoint", e.Type)
	}
	var firstErr error
	expand := func(text string) string {
		return mcpReference.ReplaceAllStringFunc(text, func(reference string) string {
			value, err := resolveReference(reference)
			firstErr = cmp.Or(firstErr, err)
			return value
		})
	}
	for i, arg := range e.Args {
		e.Args[i] = expand(arg)
	}
	for _, values := range []map[string]string{e.Env, e.Headers} {
		for name, value := range values {
			values[name] = expand(value)
		}
	}
	server := request.MCPServer{Command: expand(e.Command), Args: e.Args, Env: e.Env, Dir: expand(e.Cwd), URL: expand(e.URL), Headers: e.Headers}
	return server, firstErr
}

// resolveReference reads ${NAME} and ${NAME:-default} as a shell does, but refuses a variable that is not set.
func resolveReference(reference string) (string, error) {
	parts := mcpVariable.FindStringSubmatch(reference)
	if parts == nil {
		return "", errors.New("has a ${ that is neither ${NAME} nor ${NAME:-default}: use one of those")
	}
	value, isSet := os.LookupEnv(parts[1])
	if !isSet && parts[2] == "" {
		return "", fmt.Errorf("needs a variable that is not set: export %s first", parts[1])
	}
	return cmp.Or(value, parts[3]), nil
}
