package acptest

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/jsonrpc"
)

const (
	authRequired  = -32000
	notFound      = -32002
	invalidParams = -32602
)

type object = map[string]any

// An agent holds one conversation.
type agent struct {
	cli CLI

	busy    sync.Mutex // held while a request is served; guards the fields below
	client  *jsonrpc.Peer
	key, id string
	chosen  map[string]string // by option
	tools   []Tool
	kept    struct {
		Cwd     string
		History []message
	}

	cancelling sync.Mutex // guards cancel
	cancel     func()
}

// A request has the parameters of every method.
type request struct {
	MethodID, SessionID, Cwd, ConfigID, Value string
	MCPServers                                []mcpServer
	Prompt                                    []struct{ Text string }
}

func given(word string) bool { return slices.Contains(os.Args[1:], word) }

func (a *agent) hear(method string, _ json.RawMessage) {
	a.cancelling.Lock()
	defer a.cancelling.Unlock()
	if method == "session/cancel" {
		a.cancel()
	}
}

func (a *agent) serve(ctx context.Context, method string, params json.RawMessage) (any, error) {
	a.busy.Lock()
	defer a.busy.Unlock()
	var r request
	if err := json.Unmarshal(params, &r); err != nil {
		return nil, err
	}
	if method == "authenticate" {
		a.key = os.Getenv(a.cli.Keys[r.MethodID])
	}
	switch {
	case method == "initialize":
		return object{"protocolVersion": 1, "agentCapabilities": a.capabilities()}, nil
	case a.key == "":
		return nil, &jsonrpc.Error{Code: authRequired, Message: "Authentication required"}
	case method == "authenticate":
		return object{}, nil
	case method == "session/new", method == "session/load", method == "session/resume" && a.cli.Resume, method == "session/fork" && a.cli.Fork:
		return a.open(ctx, method, r)
	case method == "session/set_config_option":
		a.chosen[r.ConfigID] = r.Value
		return object{"configOptions": a.options()}, nil
	case method == "session/prompt" && r.SessionID == a.id:
		return a.prompt(ctx, r.Prompt[0].Text)
	}
	return nil, jsonrpc.Unknown(method)
}

func (a *agent) capabilities() object {
	sessions := object{}
	for name, offered := range map[string]bool{"resume": a.cli.Resume, "fork": a.cli.Fork} {
		if offered {
			sessions[name] = object{}
		}
	}
	return object{"loadSession": true, "sessionCapabilities": sessions, "mcpCapabilities": object{"http": given(a.cli.HTTP)}}
}

func (a *agent) open(ctx context.Context, method string, r request) (any, error) {
	a.id = r.SessionID
	if method != "session/new" {
		if data, _ := os.ReadFile(a.file()); json.Unmarshal(data, &a.kept) != nil {
			return nil, &jsonrpc.Error{Code: notFound, Message: "Resource not found"}
		}
		if a.cli.Elsewhere != "" && a.kept.Cwd != r.Cwd {
			return nil, &jsonrpc.Error{Code: invalidParams, Message: a.cli.Elsewhere}
		}
	}
	a.kept.Cwd = r.Cwd
	switch method {
	case "session/new", "session/fork":
		a.id = rand.Text()
	case "session/load":
		for _, old := range a.kept.History {
			if old.Role == "assistant" {
				a.say(old.Content)
			}
		}
	}
	a.tools = append([]Tool{a.shell()}, a.cli.Tools...)
	for _, server := range r.MCPServers {
		tools, err := server.tools(ctx)
		if err != nil {
			return nil, err
		}
		a.tools = append(a.tools, tools...)
	}
	return object{"sessionId": a.id, "configOptions": a.options()}, a.save()
}

func (a *agent) options() []object {
	options := []object{}
	for id, values := range map[string][]string{"model": a.cli.Models, "thought_level": a.cli.Efforts} {
		var choices []object
		for _, value := range values {
			choices = append(choices, object{"value": value, "name": value})
		}
		if len(choices) > 0 {
			a.chosen[id] = cmp.Or(a.chosen[id], values[0])
			options = append(options, object{"type": "select", "id": id, "name": id, "category": id, "currentValue": a.chosen[id], "options": choices})
		}
	}
	return options
}

func (a *agent) file() string {
	return filepath.Join(os.Getenv("HOME"), strings.ReplaceAll(a.cli.File, plugin.SessionPlaceholder, a.id))
}

func (a *agent) save() error {
	data, err := json.Marshal(a.kept)
	return errors.Join(err, os.MkdirAll(filepath.Dir(a.file()), 0o700), os.WriteFile(a.file(), data, 0o600))
}

func (a *agent) update(fields object) {
	a.client.Notify("session/update", object{"sessionId": a.id, "update": fields})
}

// say streams the text in fragments, as agents do.
func (a *agent) say(text string) {
	for _, fragment := range strings.SplitAfterN(text, " ", 3) {
		a.update(object{"sessionUpdate": "agent_message_chunk", "content": object{"type": "text", "text": fragment}})
	}
}
