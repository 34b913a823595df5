package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"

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
