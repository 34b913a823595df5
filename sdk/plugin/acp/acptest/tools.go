package acptest

import (
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"hmz.local/sdk/plugin/jsonrpc"
)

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
		sh.Dir, sh.SysProcAttr, sh.WaitDelay = a.kept.Cwd, &syscall.SysProcAttr{Setpgid: true}, time.Second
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
