package acp

import (
	"context"

	protocol "github.com/coder/acp-go-sdk"

	"hmz.local/sdk/plugin/failure"
)

// mcpServers is never nil: some agents need the list, even if it is empty.
func (s *Session) mcpServers() ([]protocol.McpServer, error) {
	if len(s.spec.MCP) > 0 && !s.agent.AgentCapabilities.McpCapabilities.Http {
		return nil, failure.New(failure.Unsupported, "%s takes no MCP server over HTTP, so it cannot be given tools; use another CLI for this role", s.spec.Name)
	}
	servers := []protocol.McpServer{}
	for _, server := range s.spec.MCP {
		servers = append(servers, protocol.McpServer{Http: &protocol.McpServerHttpInline{
			Type: "http", Name: server.Name, Url: server.URL,
			Headers: []protocol.HttpHeader{{Name: "Authorization", Value: "Bearer " + server.Token}},
		}})
	}
	return servers, nil
}

// reopen closes a conversation and resumes it, so that it takes request's servers.
func (s *Session) reopen(ctx context.Context, request protocol.LoadSessionRequest) error {
	if err := s.setUp(ctx, "session/close", map[string]any{"sessionId": request.SessionId}, nil); err != nil {
		return err
	}
	return s.setUp(ctx, protocol.AgentMethodSessionResume, request, nil)
}
