// Package toolserver offers tools to a CLI over MCP's streamable HTTP.
package toolserver

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/version"
	"hmz.local/core/internal/machine/fence/proxy"
)

// Name is the name of the server that has a flow's own tools.
const Name = settings.FlowServer

// A Tool is a function that a model may call.
type Tool struct {
	Name, Description string
	Schema            json.RawMessage // of the input, which is an object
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

// A Server is one of the user's MCP servers. It has either a Command or a URL.
type Server struct {
	Name          string
	Command, Vars []string
	URL           string
	Headers       map[string]string
}

// A Relay offers a server's tools to a CLI, so that the CLI never sees the server's keys.
type Relay struct {
	http.Handler
	io.Closer
}

// Dial relays the server at s.URL.
func (s Server) Dial(ctx context.Context) (Relay, error) {
	client := &http.Client{
		Transport: signer{s.Headers, sharedTransport()},
		// A redirect would take the headers to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return relay(ctx, &mcp.StreamableClientTransport{Endpoint: s.URL, HTTPClient: client, DisableStandaloneSSE: true})
}

// Join relays a server that speaks on its standard streams.
func Join(ctx context.Context, streams io.ReadWriteCloser) (Relay, error) {
	return relay(ctx, &mcp.IOTransport{Reader: streams, Writer: streams})
}

func relay(ctx context.Context, transport mcp.Transport) (Relay, error) {
	session, err := mcp.NewClient(identity(), nil).Connect(ctx, transport, nil)
	if err != nil {
		return Relay{}, err
	}
	server := mcp.NewServer(identity(), &mcp.ServerOptions{Instructions: session.InitializeResult().Instructions})
	for tool, err := range session.Tools(ctx, nil) {
		if err == nil {
			err = forward(server, session, tool)
		}
		if err != nil {
			session.Close()
			return Relay{}, err
		}
	}
	return Relay{overHTTP(server), session}, nil
}

func forward(server *mcp.Server, session *mcp.ClientSession, tool *mcp.Tool) (err error) {
	defer func() {
		if fault := recover(); fault != nil { // the MCP library panics on a bad schema
			err = fmt.Errorf("its tool %q is not valid: %v", tool.Name, fault)
		}
	}()
	server.AddTool(tool, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return session.CallTool(ctx, &mcp.CallToolParams{Name: tool.Name, Arguments: request.Params.Arguments})
	})
	return nil
}

// sharedTransport serves all sessions. It uses the user's proxy and certificate authorities.
var sharedTransport = sync.OnceValue(func() *http.Transport { return proxy.OwnNetwork().Transport() })

// A signer adds a server's headers to each request.
type signer struct {
	headers map[string]string
	next    http.RoundTripper
}

func (s signer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for name, value := range s.headers {
		request.Header.Set(name, value)
	}
	return s.next.RoundTrip(request)
}
