// Package tools is an MCP server for tests.
package tools

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// NewServer has these tools, each of which takes a text:
//
//	echo   read-only  answers "echoed: TEXT"
//	env    read-only  answers with the process's environment
//	fail   read-only  is a protocol error that holds the text and the environment
//	wait   read-only  answers when the call is cancelled
//	write  unmarked   makes the file that the text names
//	erase  marked as not read-only, and removes that file
func NewServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "tools", Version: "1"}, nil)
	schema := json.RawMessage(`{"type": "object", "properties": {"text": {"type": "string"}}}`)
	add := func(name string, hints *mcp.ToolAnnotations, do func(ctx context.Context, text string) (string, error)) {
		tool := &mcp.Tool{Name: name, Description: "The test's " + name + " tool.", InputSchema: schema, Annotations: hints}
		server.AddTool(tool, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			var input struct{ Text string }
			if err := json.Unmarshal(req.Params.Arguments, &input); err != nil {
				return nil, err
			}
			answer, err := do(ctx, input.Text)
			if err != nil {
				return nil, err
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: answer}}}, nil
		})
	}
	readOnly, environment := &mcp.ToolAnnotations{ReadOnlyHint: true}, strings.Join(os.Environ(), " ")
	add("echo", readOnly, func(_ context.Context, text string) (string, error) { return "echoed: " + text, nil })
	add("env", readOnly, func(context.Context, string) (string, error) { return environment, nil })
	add("fail", readOnly, func(_ context.Context, text string) (string, error) { return "", errors.New(text + " " + environment) })
	add("wait", readOnly, func(ctx context.Context, _ string) (string, error) {
		<-ctx.Done()
		return "", ctx.Err()
	})
	add("write", nil, func(_ context.Context, name string) (string, error) { return "written", os.WriteFile(name, nil, 0o600) })
	add("erase", &mcp.ToolAnnotations{}, func(_ context.Context, name string) (string, error) { return "erased", os.Remove(name) })
	server.AddPrompt(&mcp.Prompt{Name: "greeting"}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{}, nil
	})
	return server
}
