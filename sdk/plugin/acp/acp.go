// Package acp drives a CLI that speaks the Agent Client Protocol. An adapter for
// one is a manifest and its [Quirks]:
//
//	func open(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
//		return acp.Open(ctx, host, spec, acp.Quirks{Command: plugin.Command{Args: []string{"--acp"}}})
//	}
//
// An adapter that must do more around a turn, such as read tokens from a log,
// wraps the [Session].
//
// The messages are the ACP library's, but the connection is [jsonrpc]'s. The
// library's own hangs up on a line of 10 MiB, or with 1,024 updates unread.
package acp

import (
	"context"
	"encoding/json"
	"sync"

	protocol "github.com/coder/acp-go-sdk"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/jsonrpc"
)

// Quirks are what the protocol leaves to each CLI.
type Quirks struct {
	// Command makes the CLI speak ACP.
	Command plugin.Command
	// Mode, unless empty, is the session mode that turns the CLI's approvals off.
	// Whatever it still asks is allowed.
	Mode string
	// ForkDropsMCP marks a CLI that ignores the servers in a request to fork.
	ForkDropsMCP bool
	// Commands, unless nil, gets each update of the CLI's slash commands.
	Commands func(update json.RawMessage)
	// PromptMeta goes with each prompt, as its _meta.
	PromptMeta map[string]any
	// Intercept, unless nil, sees each notification of a turn first, and reports whether
	// the driver should leave it alone. Calls never overlap, and none outlasts the turn.
	Intercept func(method string, params json.RawMessage) (taken bool)
	// Fork, unless nil, copies Spec.Resume by a method of the CLI's own. The copy is then resumed.
	Fork func(call func(method string, params, result any) error) (id string, err error)
	// ModelName, unless nil, turns the value of a model that the CLI offers into the name that users know.
	ModelName func(value string) string
	// Authenticate, unless empty, is the id of a method to sign in with. It must need no person.
	Authenticate string
	// SlashCommands marks a CLI that takes a prompt with a leading "/" for a command. Such a prompt gets a space first.
	SlashCommands bool
	// TrimmedCommands marks one that does so after a space too, or for a "$" as Gemini CLI does.
	// Such a prompt gets a zero-width space first.
	TrimmedCommands bool
	// Request, unless nil, answers a turn's requests that are the CLI's own, and any other with [jsonrpc.Unknown].
	// Its context ends with the turn.
	Request func(ctx context.Context, method string, params json.RawMessage) (any, error)
	// Reply, unless nil, gets the result of each prompt, which may hold the tokens.
	Reply func(result json.RawMessage)
}

// A Session is one conversation, on a process of its own.
type Session struct {
	host    plugin.Host
	spec    plugin.Spec
	quirks  Quirks
	process plugin.Process
	peer    *jsonrpc.Peer
	agent   protocol.InitializeResponse
	id      protocol.SessionId
	model   string

	mu       sync.Mutex      // guards the fields below
	turn     *transcript     // nil outside a turn, so replayed history is dropped
	stopping bool            // the turn was cancelled
	turnCtx  context.Context // the latest turn's; nil before the first
}

// Open starts the CLI and opens the conversation that spec asks for.
func Open(ctx context.Context, host plugin.Host, spec plugin.Spec, quirks Quirks) (*Session, error) {
	process, err := host.Start(ctx, quirks.Command)
	if err != nil {
		return nil, err
	}
	s := &Session{host: host, spec: spec, quirks: quirks, process: process}
	s.peer = jsonrpc.Connect(spec.Name, s.process, jsonrpc.Handlers{Notification: s.onNotification, Request: s.onRequest})
	if err := s.initialize(ctx); err != nil {
		return nil, err
	}
	offer, err := s.converse(ctx)
	if err != nil {
		return nil, err
	}
	s.id = offer.SessionId
	if s.id == "" {
		return nil, failure.New(failure.Failed, "%s gave the conversation no id", spec.Name)
	}
	host.Identify(s.ID())
	if err := s.configure(ctx, offer); err != nil {
		return nil, err
	}
	return s, nil
}

// ID returns the agent's name for the conversation.
func (s *Session) ID() string { return string(s.id) }

// Model returns the model that the conversation was opened on, or "" if the agent does not say.
func (s *Session) Model() string { return s.model }

// initialize offers no files and no terminal, so the agent uses its own.
func (s *Session) initialize(ctx context.Context) error {
	request := protocol.InitializeRequest{ProtocolVersion: protocol.ProtocolVersionNumber}
	if err := s.setUp(ctx, protocol.AgentMethodInitialize, request, &s.agent); err != nil {
		return err
	}
	if s.agent.ProtocolVersion != request.ProtocolVersion {
		return failure.New(failure.Unsupported, "%s speaks version %d of ACP, and hmz version %d; update the older one",
			s.spec.Name, s.agent.ProtocolVersion, request.ProtocolVersion)
	}
	if s.quirks.Authenticate == "" {
		return nil
	}
	return s.setUp(ctx, protocol.AgentMethodAuthenticate, map[string]string{"methodId": s.quirks.Authenticate}, nil)
}

func (s *Session) setUp(ctx context.Context, method string, params, result any) error {
	return s.spec.SetUp(ctx, method, func(ctx context.Context) error { return s.call(ctx, method, params, result) })
}
