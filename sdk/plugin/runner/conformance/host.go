package conformance

import (
	"encoding/json"
	"testing"

	"hmz.local/sdk/plugin/runner"
)

// The objects in the ctx that [Context] returns. Those that a [Host] makes later are numbered from 100.
const (
	contextID = iota + 1
	// WorkspaceID is ctx.workspace.
	WorkspaceID
	humanID
	// FirstAgentID is the agent of the flow's first role, and the others follow.
	FirstAgentID
)

// Context returns the ctx of a flow whose required roles are filled, and whose params have their defaults.
func Context(flow runner.Flow, task, workdir string) map[string]any {
	agents := map[string]any{}
	for i, role := range flow.Agents {
		agents[role.Name] = nil
		if role.Args["optional"] != true {
			agents[role.Name] = Agent(int64(FirstAgentID+i), role.Name)
		}
	}
	params := map[string]any{}
	for _, param := range flow.Params {
		params[param.Name] = param.Args["default"]
	}
	return map[string]any{
		"task": task, "run": "conformance", "agents": agents, "params": params, "envs": map[string]any{}, "state": nil,
		"budget":    map[string]any{"duration": nil, "cost": nil, "output_tokens": nil, "quota": nil, "reserve": nil, "graceful": false},
		"human":     Object(humanID, "human", nil),
		"workspace": Object(WorkspaceID, "environment", map[string]any{"workdir": workdir, "role": "workspace", "backend": "local", "provider": ""}),
	}
}

// Object returns one of hmz's objects.
func Object(id int64, kind string, fields map[string]any) any {
	return map[string]any{"$hmz": "object", "id": id, "type": kind, "fields": fields}
}

// Agent returns the agent of a role.
func Agent(id int64, role string) any {
	return Object(id, "agent", map[string]any{"role": role, "cli": "scripted", "model": "", "effort": "", "account": "", "capabilities": []string{}})
}

func usage() map[string]any {
	return map[string]any{
		"input_tokens": 0, "output_tokens": 100, "cache_read_tokens": 0, "cache_write_tokens": 0, "cost": nil, "seconds": 0, "turn_seconds": 0,
	}
}

// Answer returns the result of a turn, which has used 100 output tokens.
func Answer(text string, value any) any {
	return map[string]any{"text": text, "value": value, "usage": usage()}
}

// A Host plays hmz for one run of a flow, and fails the test when the runner breaks the contract.
// It answers requests that do no work by itself, and leaves the others to the test.
type Host struct {
	// Answer, if it is set, is asked first about every request.
	Answer func(request runner.Message) (value any, ok bool)
	// Printed has the flow's prints so far.
	Printed []string
	// Board has the requests that have written on the run's board so far.
	Board []runner.Message

	t        testing.TB
	conn     *runner.Conn
	lockStep bool
	inbox    []runner.Message
	lastID   int64
	objects  int64
}

// NewHost returns a host for a runner that resumes in that way.
func NewHost(t testing.TB, conn *runner.Conn, resume string) *Host {
	return &Host{t: t, conn: conn, lockStep: resume == runner.Replay, objects: 100}
}

// Start runs the flow of that name, with a ctx from [Context].
func (h *Host) Start(path, name string, ctx map[string]any) {
	h.t.Helper()
	h.Send(runner.Message{Type: runner.Run, ID: 1, Path: path, Name: name, Args: []json.RawMessage{runner.Encode(Object(contextID, "ctx", ctx))}})
}

// Send sends a message. In lock step it also reads all that the runner says in response.
func (h *Host) Send(m runner.Message) {
	h.t.Helper()
	if err := h.conn.Send(m); err != nil {
		h.t.Fatalf("the runner does not take a message of type %s: %v", m.Type, err)
	}
	for h.lockStep && h.receive() != runner.Idle {
	}
}

// Reply ends a request with a value.
func (h *Host) Reply(request runner.Message, value any) {
	h.t.Helper()
	h.Send(runner.Message{Type: runner.Result, ID: request.ID, Value: runner.Encode(value)})
}

// Fail ends a request with an error.
func (h *Host) Fail(request runner.Message, fault *runner.Error) {
	h.t.Helper()
	h.Send(runner.Message{Type: runner.Result, ID: request.ID, Error: fault})
}

// receive puts one message in the inbox, and returns its type.
func (h *Host) receive() string {
	h.t.Helper()
	m, err := h.conn.Receive()
	if err != nil {
		h.t.Fatalf("the runner sent no further message: %v", err)
	}
	switch {
	case m.Type == runner.Idle && h.lockStep, m.Type == runner.Release:
		return m.Type
	case m.Type == runner.Request && (m.ID <= h.lastID || m.In != 1 || m.Name == ""):
		h.t.Fatalf("a request needs a new id, the id of its run in \"in\", and a name: %s", runner.Encode(m))
	case m.Type == runner.Request:
		h.lastID = m.ID
	case m.Type == runner.Return && m.ID != 1:
		h.t.Fatalf("a return needs the id of its run: %s", runner.Encode(m))
	case m.Type != runner.Return && m.Type != runner.Cancel:
		h.t.Fatalf("a runner of this kind may not send %s", runner.Encode(m))
	}
	h.inbox = append(h.inbox, m)
	return m.Type
}

// Next returns the next return, cancellation or request that the host does not answer by itself.
func (h *Host) Next() runner.Message {
	h.t.Helper()
	for {
		if m, ok := h.Poll(); ok {
			return m
		}
		if h.lockStep {
			h.t.Fatal("the runner is idle, but should have more to say")
		}
		h.receive()
	}
}

// Poll is like [Host.Next], but does not wait. In lock step, false means that the flow waits for a result.
func (h *Host) Poll() (runner.Message, bool) {
	h.t.Helper()
	for len(h.inbox) > 0 {
		m := h.inbox[0]
		h.inbox = h.inbox[1:]
		if m.Type != runner.Request {
			return m, true
		}
		value, ok := h.answer(m)
		if !ok {
			return m, true
		}
		h.Reply(m, value)
	}
	return runner.Message{}, false
}

func (h *Host) answer(request runner.Message) (value any, ok bool) {
	if h.Answer != nil {
		if value, ok := h.Answer(request); ok {
			return value, true
		}
	}
	switch request.Name {
	case "print":
		h.Printed = append(h.Printed, Text(request))
		return nil, true
	case "add_work", "begin_work", "end_work", "phase", "status", "winner":
		h.Board = append(h.Board, request)
		return nil, true
	case "close", "on":
		return nil, true
	case "away":
		return true, true
	case "usage":
		return usage(), true
	case "session":
		h.objects++
		return Object(h.objects, "session", nil), true
	case "derive":
		h.objects++
		return Agent(h.objects, "derived"), true
	}
	return nil, false
}

// Text returns a request's first argument, such as the prompt of a turn, or "" if that is no string.
func Text(request runner.Message) (text string) {
	first := request.Kwargs["prompt"]
	if len(request.Args) > 0 {
		first = request.Args[0]
	}
	_ = json.Unmarshal(first, &text) // anything else leaves text empty
	return text
}
