package toolserver

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hmz.local/core/internal/machine/fence/proxy"
)

// A Server is one of the user's: a command, or an address.
type Server struct {
	Name          string
	Command, Vars []string
	URL           string
	Headers       map[string]string
}

// A Relay offers a server's tools to a CLI, which so never sees its keys.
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
		if fault := recover(); fault != nil { // the SDK's only word on a bad schema
			err = fmt.Errorf("its tool %q is not valid: %v", tool.Name, fault)
		}
	}()
	server.AddTool(tool, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return session.CallTool(ctx, &mcp.CallToolParams{Name: tool.Name, Arguments: request.Params.Arguments})
	})
	return nil
}

// sharedTransport serves all sessions, by the user's proxy and authorities.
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
