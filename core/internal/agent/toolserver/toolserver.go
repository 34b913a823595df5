// Package toolserver offers tools to a CLI over MCP's streamable HTTP.
package toolserver

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/version"
)

// Name is that of the server with a flow's own tools.
const Name = settings.FlowServer

// A Tool is a function that a model may call.
type Tool struct {
	Name, Description string
	Schema            json.RawMessage // of an object
}

// A Call carries out a tool.
type Call func(ctx context.Context, name string, input json.RawMessage) (result string, failed bool)

// Handler serves tools. It keeps no state between requests.
func Handler(tools []Tool, call Call) http.Handler {
	server := mcp.NewServer(identity(), nil)
	for _, tool := range tools {
		server.AddTool(&mcp.Tool{Name: tool.Name, Description: tool.Description, InputSchema: tool.Schema},
			func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				result, failed := call(ctx, tool.Name, request.Params.Arguments)
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: result}}, IsError: failed}, nil
			})
	}
	return overHTTP(server)
}

func identity() *mcp.Implementation {
	return &mcp.Implementation{Name: "hmz", Version: version.String()}
}

func overHTTP(server *mcp.Server) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
}
