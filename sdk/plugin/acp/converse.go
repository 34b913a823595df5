package acp

import (
	"context"

	protocol "github.com/coder/acp-go-sdk"

	"hmz.local/sdk/plugin/failure"
)

// converse begins, resumes or forks a conversation.
func (s *Session) converse(ctx context.Context) (offer opened, err error) {
	servers, err := s.mcpServers()
	if err != nil {
		return offer, err
	}
	if s.spec.Resume == "" {
		request := protocol.NewSessionRequest{Cwd: s.spec.Workdir, McpServers: servers}
		err = s.setUp(ctx, protocol.AgentMethodSessionNew, request, &offer)
		return offer, err
	}
	if s.spec.Fork && s.quirks.Fork != nil {
		if err := s.forkByQuirk(ctx); err != nil {
			return offer, err
		}
	}
	method, err := s.resumeMethod()
	if err != nil {
		return offer, err
	}
	old := protocol.SessionId(s.spec.Resume)
	request := protocol.LoadSessionRequest{SessionId: old, Cwd: s.spec.Workdir, McpServers: servers}
	err = s.setUp(ctx, method, request, &offer)
	if isUnexplainedRefusal(err) { // each agent has another code for an id that it does not know
		return offer, failure.New(failure.Lost, "cannot go on with the conversation %s: %v", old, err)
	}
	if !s.spec.Fork {
		offer.SessionId = old
	} else if err == nil && s.quirks.ForkDropsMCP && len(servers) > 0 {
		request.SessionId = offer.SessionId
		err = s.reopen(ctx, request)
	}
	return offer, err
}

// forkByQuirk copies the conversation with [Quirks.Fork], and changes the spec to resume the copy.
func (s *Session) forkByQuirk(ctx context.Context) error {
	id, err := s.quirks.Fork(func(method string, params, result any) error { return s.setUp(ctx, method, params, result) })
	if isUnexplainedRefusal(err) {
		return failure.New(failure.Lost, "cannot fork the conversation %s: %v", s.spec.Resume, err)
	}
	s.spec.Resume = id
	s.spec.Fork = false
	return err
}

// resumeMethod picks the method that resumes or forks a conversation, from those that the agent announced.
func (s *Session) resumeMethod() (string, error) {
	switch can := s.agent.AgentCapabilities; {
	case s.spec.Fork && can.SessionCapabilities.Fork != nil:
		return protocol.AgentMethodSessionFork, nil
	case s.spec.Fork:
		return "", failure.New(failure.Unsupported, "%s cannot fork a conversation; start a new session", s.spec.Name)
	case can.SessionCapabilities.Resume != nil: // spares the replay
		return protocol.AgentMethodSessionResume, nil
	case can.LoadSession:
		return protocol.AgentMethodSessionLoad, nil
	}
	return "", failure.New(failure.Lost, "%s has ended and cannot resume a conversation; start a new session", s.spec.Name)
}

// Resumable implements [plugin.Resumer].
func (s *Session) Resumable() bool {
	can := s.agent.AgentCapabilities
	return can.SessionCapabilities.Resume != nil || can.LoadSession
}

// reopen closes a conversation and resumes it, so that it takes request's servers.
func (s *Session) reopen(ctx context.Context, request protocol.LoadSessionRequest) error {
	if err := s.setUp(ctx, "session/close", map[string]any{"sessionId": request.SessionId}, nil); err != nil {
		return err
	}
	return s.setUp(ctx, protocol.AgentMethodSessionResume, request, nil)
}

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
