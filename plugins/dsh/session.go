package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/jsonrpc"
)

// A session is one dsh process and the conversation that it holds.
type session struct {
	life context.Context
	host plugin.Host
	spec plugin.Spec
	peer *jsonrpc.Peer

	sending sync.Mutex // keeps a steer from overtaking its turn's prompt

	mu    sync.Mutex     // guards the rest
	turn  *turn          // nil between turns
	usage []plugin.Usage // since the last Turn returned
}

type turn struct {
	text string // the agent's last message
	err  error
}

func open(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
	if spec.Fork {
		return nil, failure.New(failure.Unsupported, "dsh cannot fork a conversation")
	}
	cmd, err := command(ctx, host, spec)
	if err != nil {
		return nil, err
	}
	process, err := host.Start(ctx, cmd)
	if err != nil {
		return nil, err
	}
	s := &session{life: ctx, host: host, spec: spec}
	s.peer = jsonrpc.Connect(manifest.Program, process, jsonrpc.Handlers{Notification: s.notified, Request: s.requested})

	id := cmp.Or(spec.Resume, "session-"+uuid.NewString())
	params := object{"id": id, "resume": spec.Resume != "", "model": spec.Model, "effort": spec.Effort}
	params["veto"] = spec.Hooked(plugin.PreToolUse)
	if spec.HasAccount() {
		params["provider"] = "deepseek-official"
	}
	if err := spec.SetUp(ctx, "open", func(ctx context.Context) error { return s.call(ctx, "open", params) }); err != nil {
		return nil, err
	}
	host.Identify(id)
	return s, nil
}

func (s *session) Turn(ctx context.Context, request plugin.Turn) (plugin.Answer, error) {
	t := &turn{err: failure.New(failure.Failed, "dsh dropped the prompt without an answer")}
	s.sending.Lock()
	s.mu.Lock()
	s.turn = t
	s.spend()
	s.mu.Unlock()
	err := s.call(s.life, "prompt", object{"text": request.Prompt})
	s.sending.Unlock()

	if err == nil {
		err = s.call(ctx, "finish", nil)
	}
	if ctx.Err() != nil {
		err = cmp.Or(s.call(s.life, "cancel", nil), failure.TurnInterrupted(manifest.Name))
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.turn, s.usage = nil, nil
	if err := cmp.Or(err, t.err); err != nil {
		return plugin.Answer{}, err
	}
	return plugin.Answer{Text: t.text}, nil
}

func (s *session) Steer(ctx context.Context, text string) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	return s.call(ctx, "steer", object{"text": text})
}

// requested gives the bridge the flow's verdict on a tool.
func (s *session) requested(ctx context.Context, method string, params json.RawMessage) (any, error) {
	var call struct {
		Name  string
		Input json.RawMessage
	}
	if method != "tool" || !plugin.DecodeJSON(params, &call) {
		return nil, jsonrpc.Unknown(method)
	}
	hook := plugin.Hook{Moment: plugin.PreToolUse, Tool: call.Name, Input: call.Input}
	if call.Name == "bash" {
		hook.Command = plugin.CommandIn(call.Input)
	}
	verdict := s.host.Hook(ctx, hook)
	return object{"block": verdict.Block, "reason": verdict.Reason}, nil
}

// call runs one of the bridge's methods.
func (s *session) call(ctx context.Context, method string, params any) error {
	err := s.peer.Call(ctx, method, params, nil)
	refused, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok {
		return err
	}
	kind := failure.Classify(0, refused.Message)
	if strings.Contains(refused.Message, `session "`+s.spec.Resume+`" not found`) {
		kind = failure.Lost
	}
	return failure.New(kind, "dsh: %s", refused.Message)
}

// An event has the fields of all that the bridge passes on.
type event struct {
	Whose   string // a sub-agent's session
	Message message
	Text    string // of a steer

	Name, Arguments string // of a tool

	Model string
	Usage tokens

	Retry   int
	DelayMS float64
	Failure modelError

	Reason reason
}

type message struct {
	Source  struct{ Kind, Model string }
	Content []struct {
		Type, Text, ToolCallID string
		IsError                bool
	}
}

type tokens struct{ InputTokens, OutputTokens, CacheReadTokens, CacheWriteTokens, ReasoningTokens int64 }

func (t tokens) of(model string) plugin.Usage {
	return plugin.Usage{
		Model: model, Input: t.InputTokens, Output: t.OutputTokens,
		CacheRead: t.CacheReadTokens, CacheWrite: t.CacheWriteTokens, Reasoning: t.ReasoningTokens,
	}
}

func (s *session) notified(method string, params json.RawMessage) {
	var e event
	if !plugin.DecodeJSON(params, &e) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if method == "usage" { // what a background job uses between turns counts in the next
		s.usage = plugin.AddUsage(s.usage, e.Usage.of(e.Model))
		s.spend()
	} else if s.turn != nil {
		s.onEvent(method, &e)
	}
}

// spend and onEvent run with s.mu held.

func (s *session) spend() {
	if s.turn != nil && s.usage != nil {
		s.host.Spend(s.usage...)
	}
}

func (s *session) onEvent(method string, e *event) {
	emit := func(kind plugin.EventKind, text string) {
		if text != "" {
			s.host.Emit(plugin.Event{Kind: kind, Text: text, Whose: e.Whose})
		}
	}
	switch method {
	case "assistant/message":
		text := e.Message.blocks("text")
		emit(plugin.Reasoning, e.Message.blocks("reasoning"))
		emit(plugin.Text, text)
		if e.Whose == "" && text != "" {
			s.turn.text = text
		}
	case "tool/call":
		emit(plugin.Tool, e.Name+" "+e.Arguments)
	case "took":
		emit(plugin.Took, e.Text)
	case "llm/retry":
		delay := (time.Duration(e.DelayMS) * time.Millisecond).Round(100 * time.Millisecond)
		emit(plugin.Notice, fmt.Sprintf("%s; dsh's retry %d is in %s", e.Failure.Message, e.Retry, delay))
	case "turn/start":
		if e.Whose != "" {
			emit(plugin.Subagent, "agent "+e.Whose)
		}
	case "turn/end":
		if e.Whose != "" {
			emit(plugin.SubagentEnds, "agent "+e.Whose)
		} else {
			s.turn.err = e.Reason.outcome()
		}
	}
}

func (m *message) blocks(kind string) string {
	var text strings.Builder
	for _, block := range m.Content {
		if block.Type == kind {
			text.WriteString(block.Text)
		}
	}
	return text.String()
}

// A reason is why a turn ended.
type reason struct {
	Kind  string
	Error modelError
}

type modelError struct {
	Message, Code string
	Status        int
	RetryAfterMS  float64 `json:"providerRetryAfterMs"`
}

// kinds are for the codes of dsh's that say more than an HTTP status.
var kinds = map[string]failure.Kind{
	"MISSING_CREDENTIAL":           failure.Refused,
	"INVALID_CREDENTIAL":           failure.Refused,
	"QUOTA":                        failure.Spent,
	"CONTEXT_WINDOW_EXCEEDED":      failure.Overflow,
	"TRANSPORT":                    failure.Dropped,
	"TIMEOUT":                      failure.Dropped,
	"STREAM_CLOSED":                failure.Dropped,
	"UNSUPPORTED_REASONING_EFFORT": failure.Unsupported,
}

func (r reason) outcome() error {
	switch r.Kind {
	case "completed":
		return nil
	case "aborted", "interrupted":
		return failure.TurnInterrupted(manifest.Name)
	case "max-tokens":
		return failure.New(failure.Failed, "dsh's answer was cut off at the model's limit on output")
	case "error":
		kind := cmp.Or(kinds[r.Error.Code], failure.Classify(r.Error.Status, r.Error.Message))
		err := failure.New(kind, "dsh: %s (%s)", r.Error.Message, r.Error.Code)
		if r.Error.RetryAfterMS > 0 {
			err.ResetAt = time.Now().Add(time.Duration(r.Error.RetryAfterMS) * time.Millisecond)
		}
		return err
	}
	return failure.New(failure.Failed, "dsh ended the turn as %q", r.Kind)
}
