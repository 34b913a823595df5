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
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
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
	// IfSilent, unless empty, is advice for the user if the CLI does not answer the protocol's first request.
	IfSilent string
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
		if s.quirks.IfSilent != "" && ctx.Err() == nil {
			return fmt.Errorf("%w; %s", err, s.quirks.IfSilent)
		}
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

// authRequired is ACP's only error code that has a kind of its own.
const authRequired = -32000

// A refusal is an error that the agent replied with, as opposed to its death.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func isUnexplainedRefusal(err error) bool {
	_, ok := errors.AsType[refusal](err)
	return ok && failure.KindOf(err) == failure.Failed
}

// call makes a request of the agent, and gives a failure kind to an error that it replies with.
func (s *Session) call(ctx context.Context, method string, params, result any) error {
	err := s.peer.Call(ctx, method, params, result)
	replied, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok {
		return err
	}
	words, status := explain(replied.Message, replied.Data)
	kind := failure.Classify(status, words)
	if replied.Code == authRequired && kind == failure.Failed {
		kind = failure.Refused
	}
	if kind == failure.Refused {
		words += "; " + s.signInHint()
	}
	return refusal{failure.New(kind, "%s: %s", s.spec.Name, words)}
}

// explain gathers the agent's words, and the model server's HTTP status if they
// hold one. The message is often just "Internal error", with the cause in data.
func explain(message string, data json.RawMessage) (words string, status int) {
	var fields struct {
		Details, Message, Error string
		StatusCode, Status      int
		HTTPStatus              int `json:"http_status"`
	}
	var text string
	plugin.DecodeJSON(data, &fields)
	plugin.DecodeJSON(data, &text)
	words = message
	if cause := cmp.Or(text, fields.Details, fields.Message, fields.Error); !strings.Contains(message, cause) {
		words += ": " + cause
	}
	return words, cmp.Or(fields.StatusCode, fields.Status, fields.HTTPStatus, leadingStatus(words))
}

// leadingStatus finds the status in "Internal error: 429 slow down". Any other
// number in the words could be anything.
func leadingStatus(words string) int {
	for clause := range strings.SplitSeq(words, ": ") {
		first, _, _ := strings.Cut(clause, " ")
		if status, err := strconv.Atoi(first); err == nil && status >= 400 && status <= 599 {
			return status
		}
	}
	return 0
}

// signInHint names the ways to sign in that the agent announced.
func (s *Session) signInHint() string {
	var ways []string
	for _, method := range s.agent.AuthMethods {
		switch {
		case method.Agent != nil:
			ways = append(ways, method.Agent.Name)
		case method.Terminal != nil:
			ways = append(ways, method.Terminal.Name)
		}
	}
	hint := "sign in with the CLI itself"
	if len(ways) > 0 {
		hint += " (" + strings.Join(ways, "; ") + ")"
	}
	return hint
}
