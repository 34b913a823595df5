package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// A wireLog follows the logs of one conversation, where each agent has a file.
// Over ACP kimi reports no tokens, retries or sub-agents, and most failures look
// like success.
type wireLog struct {
	host       plugin.Host
	dir        string            // a pattern for the conversation's folder
	atEndpoint bool              // every request must go to Spec.Endpoint
	agents     []*agentLog       // the main agent's first
	models     map[string]string // by kimi's alias

	// Of the running turn.
	began   int64 // by kimi's clock; 0 until the prompt is in the log
	ended   bool
	blocked string // the words of a hook that blocked the prompt
	failure error
	readErr error
	usage   []plugin.Usage
}

type agentLog struct {
	id      string
	offset  int64
	since   int64  // earlier records are history
	title   string // a sub-agent's
	running bool
}

func newWireLog(host plugin.Host, dir string, atEndpoint bool) *wireLog {
	return &wireLog{host: host, dir: dir, atEndpoint: atEndpoint, agents: []*agentLog{{id: "main"}}, models: map[string]string{}}
}

// skipHistory passes over what a resumed or forked conversation holds already.
func (l *wireLog) skipHistory(ctx context.Context) error {
	_, err := l.newLines(ctx, l.agents[0])
	return err
}

func (l *wireLog) beginTurn() {
	l.began = 0
	l.ended = false
	l.blocked = ""
	l.failure = nil
	l.usage = nil
}

// newLines leaves a line that kimi is still writing for the next call.
func (l *wireLog) newLines(ctx context.Context, agent *agentLog) ([]byte, error) {
	data, err := l.host.ReadLog(ctx, path.Join(l.dir, "agents", agent.id, "wire.jsonl"), agent.offset)
	data = data[:bytes.LastIndexByte(data, '\n')+1]
	agent.offset += int64(len(data))
	return data, err
}

// read acts on what is new in the logs.
func (l *wireLog) read(ctx context.Context) {
	before := slices.Clone(l.usage)
	for i := 0; i < len(l.agents); i++ { //nolint:intrange // one agent's log may add others
		agent := l.agents[i]
		data, err := l.newLines(ctx, agent)
		if i == 0 {
			l.readErr = err
		}
		for line := range bytes.Lines(data) {
			var r record
			_ = json.Unmarshal(line, &r) // a field of another shape stays empty, and a torn line has no type
			if r.Time >= agent.since {
				l.handle(agent, &r)
			}
		}
	}
	if !slices.Equal(before, l.usage) {
		l.host.Spend(l.usage...)
	}
}

func (l *wireLog) handle(agent *agentLog, r *record) {
	isMain := agent == l.agents[0]
	whose := ""
	if !isMain {
		whose = agent.id
	}
	switch r.Type {
	case "turn.prompt":
		if isMain && r.Origin.Kind == "user" {
			l.began = r.Time
		}
	case "turn.ended":
		if isMain && l.began != 0 && !l.ended { // else it is an earlier turn's, or one of kimi's own
			l.ended = true
			l.failure = cmp.Or(l.failure, r.failure())
		}
	case "context.append_message":
		if r.Message.Origin.Blocked && len(r.Message.Content) > 0 {
			l.blocked = r.Message.Content[0].Text
		}
	case "prompt.completed":
		if isMain && r.Reason == "blocked" && l.began == 0 { // kimi then begins no turn
			l.ended = true
			l.failure = failure.Unasked(manifest.Name, l.blocked)
		}
	case "llm.request":
		l.models[r.ModelAlias] = r.Model
		if l.atEndpoint && r.ModelAlias != envModel {
			l.failure = failure.New(failure.Unsupported,
				"kimi went round hmz's endpoint to its own model %q; remove [secondary_model] from its config.toml", r.ModelAlias)
		}
	case "usage.record":
		l.usage = plugin.AddUsage(l.usage, r.Usage.of(cmp.Or(l.models[r.Model], r.Model)))
	case "turn.step.retrying":
		l.host.Emit(plugin.Event{Kind: plugin.Notice, Text: r.retryNotice(), Whose: whose})
	case "subagent.spawned":
		l.subagent(r.SubagentID).title = r.SubagentName + " " + r.Description
	case "subagent.started":
		l.setRunning(l.subagent(r.SubagentID), true)
	case "subagent.completed", "subagent.failed", "subagent.cancelled":
		l.setRunning(l.subagent(r.SubagentID), false)
	}
}

// subagent returns a sub-agent's log, which is followed from this turn on.
func (l *wireLog) subagent(id string) *agentLog {
	i := slices.IndexFunc(l.agents, func(agent *agentLog) bool { return agent.id == id })
	if i < 0 {
		i = len(l.agents)
		l.agents = append(l.agents, &agentLog{id: id, since: l.began, title: "agent " + id})
	}
	return l.agents[i]
}

func (l *wireLog) setRunning(agent *agentLog, running bool) {
	if agent.running == running {
		return
	}
	agent.running = running
	kind := plugin.SubagentEnds
	if running {
		kind = plugin.Subagent
	}
	l.host.Emit(plugin.Event{Kind: kind, Text: agent.title, Whose: agent.id})
}

func (l *wireLog) endSubagents() {
	for _, agent := range l.agents {
		l.setRunning(agent, false)
	}
}

func (l *wireLog) unreadable() error {
	return failure.New(failure.Failed, "cannot tell how kimi's turn ended: %v; check this kimi with `hmz plugin test kimi`",
		cmp.Or(l.readErr, errors.New("its log does not say")))
}

// A record is one line of an agent's wire.jsonl. Each type fills some fields.
type record struct {
	Type string
	Time int64 // in milliseconds

	Origin struct{ Kind string } // turn.prompt

	Model      string // llm.request: the server's name for it; usage.record: kimi's alias
	ModelAlias string
	Usage      tokens

	NextAttempt, MaxAttempts int // turn.step.retrying
	DelayMS                  float64
	ErrorMessage             string

	SubagentID, SubagentName, Description string // subagent.*

	Message struct { // context.append_message
		Content []struct{ Text string }
		Origin  struct{ Blocked bool }
	}

	Reason string // turn.ended, prompt.completed
	Error  struct {
		Code, Message string
		Details       struct{ StatusCode int }
	}
}

type tokens struct{ InputOther, Output, InputCacheRead, InputCacheCreation int64 }

func (t tokens) of(model string) plugin.Usage {
	return plugin.Usage{Model: model, Input: t.InputOther, Output: t.Output, CacheRead: t.InputCacheRead, CacheWrite: t.InputCacheCreation}
}

// kindsByCode are for the failures that a status and the words do not explain.
var kindsByCode = map[string]failure.Kind{
	"context.overflow":          failure.Overflow,
	"model.not_configured":      failure.Retired,
	"model.not_found":           failure.Retired,
	"provider.auth_error":       failure.Refused,
	"provider.connection_error": failure.Dropped,
	"provider.overloaded":       failure.Throttled,
	"provider.rate_limit":       failure.Throttled,
}

// failure reads a turn.ended. It returns nil unless the turn failed.
func (r *record) failure() error {
	if r.Reason != "failed" {
		return nil
	}
	kind := failure.Classify(r.Error.Details.StatusCode, r.Error.Message)
	switch {
	case kind != failure.Failed:
	case strings.HasPrefix(r.Error.Code, "auth."):
		kind = failure.Refused
	default:
		kind = cmp.Or(kindsByCode[r.Error.Code], kind)
	}
	return failure.New(kind, "kimi: %s", cmp.Or(r.Error.Message, r.Error.Code, "the turn failed, with no reason given"))
}

func (r *record) retryNotice() string {
	delay := time.Duration(r.DelayMS) * time.Millisecond
	return fmt.Sprintf("%s; kimi's attempt %d of %d is in %s", r.ErrorMessage, r.NextAttempt, r.MaxAttempts, delay.Round(100*time.Millisecond))
}
