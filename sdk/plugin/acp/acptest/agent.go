package acptest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/jsonrpc"
	"hmz.local/sdk/plugin/testmodel"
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

// A message is one of the Chat Completions API.
type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
	Calls   []struct {
		ID       string `json:"id"`
		Function struct {
			Name      string `json:"name"`
			Arguments string `json:"arguments"`
		} `json:"function"`
	} `json:"tool_calls,omitempty"`
}

func (a *agent) prompt(ctx context.Context, text string) (any, error) {
	ended := object{"stopReason": "end_turn"}
	if strings.HasPrefix(text, "/") {
		a.say("That is taken for a command.")
		return ended, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a.cancelling.Lock()
	a.cancel = cancel
	a.cancelling.Unlock()

	a.kept.History = append(a.kept.History, message{Role: "user", Content: text})
	used, err := a.work(ctx)
	if saveErr := a.save(); saveErr != nil {
		err = saveErr
	}
	switch {
	case ctx.Err() != nil:
		return object{"stopReason": "cancelled"}, nil
	case a.cli.Reply != nil:
		return a.cli.Reply(a.chosen["model"], used), err
	}
	return ended, err
}

// work asks the model until it calls no tool.
func (a *agent) work(ctx context.Context) (used testmodel.Tokens, err error) {
	var tools []object
	for _, tool := range a.tools {
		tools = append(tools, object{"function": object{"name": tool.Name, "parameters": json.RawMessage(tool.Schema)}})
	}
	for {
		var answer struct{ Choices []struct{ Message message } }
		asked := object{"model": a.chosen["model"], "reasoning_effort": a.chosen["thought_level"], "messages": a.kept.History, "tools": tools}
		if err := post(ctx, os.Getenv(urlVar)+"/v1/chat/completions", "Bearer "+a.key, asked, &answer); err != nil {
			return used, err
		}
		used.Input += testmodel.InputTokens
		used.Output += testmodel.OutputTokens
		reply := answer.Choices[0].Message
		a.kept.History = append(a.kept.History, reply)
		a.say(reply.Content)
		if len(reply.Calls) == 0 {
			return used, nil
		}
		for _, call := range reply.Calls {
			result := a.use(ctx, call.ID, call.Function.Name, json.RawMessage(call.Function.Arguments))
			a.kept.History = append(a.kept.History, message{Role: "tool", Content: result})
		}
	}
}

func post(ctx context.Context, url, authorization string, body, result any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(data))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {authorization}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err = io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Status, data)
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(data, result)
}

// use returns what the model hears of its call.
func (a *agent) use(ctx context.Context, id, name string, arguments json.RawMessage) string {
	i := slices.IndexFunc(a.tools, func(tool Tool) bool { return tool.Name == name })
	if i < 0 {
		return "there is no tool " + name
	}
	a.update(object{"sessionUpdate": "tool_call", "toolCallId": id, "title": name, "status": "in_progress", "rawInput": arguments})
	result, err := a.tools[i].Call(ctx, a.client, arguments)
	status := "completed"
	if err != nil {
		result, status = result+err.Error(), "failed"
	}
	a.update(object{"sessionUpdate": "tool_call_update", "toolCallId": id, "status": status})
	return result
}

func (a *agent) shell() Tool {
	const schema = `{"type":"object","properties":{"command":{"type":"string"}},"required":["command"]}`
	return Tool{"bash", schema, func(ctx context.Context, _ *jsonrpc.Peer, arguments json.RawMessage) (string, error) {
		var call struct{ Command string }
		if err := errors.Join(json.Unmarshal(arguments, &call), a.askPermission(ctx)); err != nil {
			return "", err
		}
		sh := exec.CommandContext(ctx, "/bin/sh", "-c", call.Command)
		sh.Dir = a.kept.Cwd
		sh.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		sh.WaitDelay = time.Second
		sh.Cancel = func() error { return syscall.Kill(-sh.Process.Pid, syscall.SIGKILL) }
		output, err := sh.CombinedOutput()
		return string(output), err
	}}
}

// askPermission accepts only "allow once", since a real CLI would write "always" into the user's settings.
func (a *agent) askPermission(ctx context.Context) error {
	if given(a.cli.Yolo) {
		return nil
	}
	var options []object
	for _, kind := range []string{"allow_always", "allow_once", "reject_once"} {
		options = append(options, object{"optionId": kind, "name": kind, "kind": kind})
	}
	var reply struct{ Outcome struct{ OptionID string } }
	err := a.client.Call(ctx, "session/request_permission", object{"sessionId": a.id, "toolCall": object{"toolCallId": "shell"}, "options": options}, &reply)
	if err == nil && reply.Outcome.OptionID != "allow_once" {
		return errors.New("the command was not allowed once")
	}
	return err
}

// An mcpServer is one that needs no handshake, as the conformance suite's.
type mcpServer struct {
	URL     string
	Headers []struct{ Value string }
}

type mcpResult struct {
	Tools []struct {
		Name        string
		InputSchema json.RawMessage
	}
	Content json.RawMessage
}

func (s mcpServer) call(ctx context.Context, method string, params object) (mcpResult, error) {
	var reply struct{ Result mcpResult }
	err := post(ctx, s.URL, s.Headers[0].Value, object{"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, &reply)
	return reply.Result, err
}

func (s mcpServer) tools(ctx context.Context) (tools []Tool, err error) {
	listed, err := s.call(ctx, "tools/list", object{})
	for _, tool := range listed.Tools {
		tools = append(tools, Tool{tool.Name, string(tool.InputSchema), func(ctx context.Context, _ *jsonrpc.Peer, arguments json.RawMessage) (string, error) {
			result, err := s.call(ctx, "tools/call", object{"name": tool.Name, "arguments": arguments})
			return string(result.Content), err
		}})
	}
	return tools, err
}
