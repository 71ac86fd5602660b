package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/paddock-run/paddock/plugin"
)

const mcpExample = `write {"mcpServers": {"NAME": {"command": "…", "args": […], "env": {…}}}}, or url and headers for an HTTP server`

var (
	mcpReference = regexp.MustCompile(`\$\{[^}]*\}?`)
	mcpVariable  = regexp.MustCompile(`^\$\{([A-Za-z_]\w*)(:-([^{}]*))?\}$`)
)

func addMCPFlags(flags *pflag.FlagSet, req *plugin.Request) {
	flags.Func("mcp", "offer the read-only tools of the host's MCP servers in `FILE`", func(path string) error {
		text, err := readText(path)
		if err != nil {
			return err
		}
		return addMCPServers(req, text)
	})
	flags.StringArrayVar(&req.MCPGrants, "mcp-grant", nil, "also offer the tool `NAME`, as <server>__<tool>")
}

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

func addMCPServers(req *plugin.Request, text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("the file is empty: " + mcpExample)
	}
	var file struct {
		Servers map[string]mcpEntry `json:"mcpServers"`
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&file); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return fmt.Errorf("line %d: %w: write plain JSON in UTF-8, with no comment or trailing comma", 1+strings.Count(text[:syntax.Offset], "\n"), err)
		}
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Type.Kind() == reflect.String {
			return fmt.Errorf("line %d: a value is not a string: put it in double quotes", 1+strings.Count(text[:wrong.Offset], "\n"))
		}
		return fmt.Errorf("%w: %s", err, mcpExample)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) || file.Servers == nil {
		return errors.New("not one JSON object with mcpServers: " + mcpExample)
	}
	if req.MCPServers == nil {
		req.MCPServers = map[string]plugin.MCPServer{}
	}
	for _, name := range slices.Sorted(maps.Keys(file.Servers)) {
		if _, taken := req.MCPServers[name]; taken {
			return fmt.Errorf("the server %q is named twice: rename one", name)
		}
		server, err := file.Servers[name].server()
		if err != nil {
			return fmt.Errorf("the server %q %w", name, err)
		}
		req.MCPServers[name] = server
	}
	return nil
}

func (e mcpEntry) server() (plugin.MCPServer, error) {
	isHTTP := slices.Contains([]string{"http", "streamable-http", "streamableHttp"}, e.Type)
	if fits := e.Type == "" || e.Type == "stdio" && e.URL == "" || isHTTP && e.Command == ""; !fits {
		return plugin.MCPServer{}, fmt.Errorf("has the type %q: use stdio with a command, or http with the url of a streamable HTTP endpoint", e.Type)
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
	server := plugin.MCPServer{Command: expand(e.Command), Args: e.Args, Env: e.Env, Dir: expand(e.Cwd), URL: expand(e.URL), Headers: e.Headers}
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
