// Toolserver is the tests' MCP server, on stdio.
package main

import (
	"context"
	"log"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock-run/paddock/internal/testrig/tools"
)

func main() {
	if err := tools.NewServer().Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}
