package plugin

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/paddock-run/paddock/engine/request"
)

// fillMCP gives each stdio server the caller's directory, and a few of its variables beneath the server's own.
func fillMCP(req *Request) (err error) {
	req.MCPServers = maps.Clone(req.MCPServers)
	for name, server := range req.MCPServers {
		texts := slices.Concat([]string{server.Command, server.Dir, server.URL}, server.Args,
			slices.Collect(maps.Values(server.Env)), slices.Collect(maps.Values(server.Headers)))
		// JSON would replace the bytes without a word.
		if slices.ContainsFunc(texts, func(text string) bool { return !utf8.ValidString(text) }) {
			return fmt.Errorf("a value of the MCP server %q is not UTF-8: encode it, in base64 say", name)
		}
		if server.Command == "" {
			continue
		}
		env := map[string]string{}
		for _, variable := range append(request.HostVariables(), "HOME", "LOGNAME", "TMPDIR") {
			if value, ok := os.LookupEnv(variable); ok {
				env[variable] = value
			}
		}
		maps.Copy(env, server.Env)
		server.Env = env
		if server.Dir, err = filepath.Abs(cmp.Or(server.Dir, ".")); err != nil {
			return err
		}
		req.MCPServers[name] = server
	}
	return nil
}
