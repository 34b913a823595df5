package main

import (
	"cmp"
	"context"
	"encoding/json"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

const nobodyThere = "Nobody is there to answer. Decide for yourself, and go on."

// onRequest replies to every request, since claude waits for ever. It does so
// from a goroutine: the reader must not wait for a person, or for a full pipe.
// It runs with c.mu held, as do withdraw and onResponse.
func (c *cli) onRequest(id string, request controlRequest) {
	switch {
	case request.Subtype == "hook_callback":
		c.onCallback(id, request)
	case request.Subtype != "can_use_tool":
		go c.send(errorLine(id, "hmz does not support the control request "+request.Subtype))
	case request.Tool != "AskUserQuestion" && c.asksPermission:
		c.replyLater(id, func(ctx context.Context) any { return c.askPermission(ctx, request) })
	case request.Tool != "AskUserQuestion":
		go c.send(replyLine(id, permission{Behavior: "allow", Input: request.Input}))
	case c.turn == nil:
		go c.send(replyLine(id, deny(nobodyThere)))
	default:
		c.replyLater(id, func(ctx context.Context) any { return ask(ctx, c.host, request.Input) })
	}
}

// replyLater sends what decide returns, unless claude withdraws the request first. decide may wait for a person or the flow.
func (c *cli) replyLater(id string, decide func(context.Context) any) {
	ctx, cancel := context.WithCancel(c.life)
	c.questions[id] = cancel
	go func() {
		defer cancel()
		if reply := decide(ctx); ctx.Err() == nil {
			c.send(replyLine(id, reply))
		}
	}()
}

// withdraw stops waiting for the answer to a question.
func (c *cli) withdraw(id string) {
	if cancel := c.questions[id]; cancel != nil {
		cancel()
		delete(c.questions, id)
	}
}

// onResponse stops a process that refused its schema or its hooks, before it spends more.
func (c *cli) onResponse(response controlResponse) {
	if response.RequestID == initializeID && response.Subtype == "error" {
		c.abandon(failure.New(failure.Unsupported, "claude refused the schema or the hooks: %s", response.Error))
	}
}

// ask puts the questions of an AskUserQuestion call to a person, one by one.
// claude wants its input back, with the answers added.
func ask(ctx context.Context, host plugin.Host, input json.RawMessage) permission {
	var call struct {
		Questions []struct {
			Question string
			Options  []struct{ Label string }
		}
	}
	var fields map[string]any
	if json.Unmarshal(input, &call) != nil || json.Unmarshal(input, &fields) != nil {
		return deny("The questions could not be read.")
	}
	answers := map[string]string{}
	for _, asked := range call.Questions {
		question := plugin.Question{Text: asked.Question}
		for _, option := range asked.Options {
			question.Options = append(question.Options, option.Label)
		}
		answer, err := host.Ask(ctx, question)
		if err != nil {
			break
		}
		if answer != "" {
			answers[asked.Question] = answer
		}
	}
	if len(answers) == 0 {
		return deny(nobodyThere)
	}
	fields["answers"] = answers
	return permission{Behavior: "allow", Input: fields}
}

func deny(why string) permission { return permission{Behavior: "deny", Message: why} }

// foreverSeconds is about the longest that a JavaScript timer can wait.
const foreverSeconds = 23 * 24 * 60 * 60

var hookEvents = map[plugin.Moment]string{
	plugin.PreToolUse: "PreToolUse", plugin.SubagentStart: "SubagentStart", plugin.SubagentStop: "SubagentStop",
}

// callbacks returns the hooks to register with claude. A callback's id is the name of its moment.
func callbacks(spec plugin.Spec) object {
	hooks := object{}
	for moment, event := range hookEvents {
		if spec.Hooked(moment) {
			hooks[event] = []object{{"hookCallbackIds": []plugin.Moment{moment}, "timeout": foreverSeconds}}
		}
	}
	if spec.Endpoint.URL == "" { // with an endpoint, the gateway itself holds requests back at a limit
		for _, event := range beforeRequestEvents {
			hooks[event] = []object{{"hookCallbackIds": []plugin.Moment{beforeRequest}}}
		}
	}
	return hooks
}

func toolHook(moment plugin.Moment, tool string, input json.RawMessage) plugin.Hook {
	hook := plugin.Hook{Moment: moment, Tool: tool, Input: input}
	if tool == "Bash" || tool == "Monitor" || tool == "PowerShell" {
		hook.Command = plugin.CommandIn(input)
	}
	return hook
}

// onCallback runs with c.mu held.
func (c *cli) onCallback(id string, request controlRequest) {
	if request.Callback == beforeRequest {
		c.onBeforeRequest(id)
		return
	}
	var event struct {
		Tool      string          `json:"tool_name"`
		Input     json.RawMessage `json:"tool_input"`
		AgentID   string          `json:"agent_id"`
		AgentType string          `json:"agent_type"`
		Said      string          `json:"last_assistant_message"`
	}
	plugin.DecodeJSON(request.Input, &event)
	hook := plugin.Hook{Moment: request.Callback, Subagent: event.AgentType, Text: event.Said}
	if hook.Moment == plugin.PreToolUse {
		hook = toolHook(hook.Moment, event.Tool, event.Input)
	} else if sub := c.subagents[event.AgentID]; sub != nil && hook.Moment == plugin.SubagentStart {
		hook.Text = sub.task
	}
	c.replyLater(id, func(ctx context.Context) any {
		verdict := c.host.Hook(ctx, hook)
		if !verdict.Block || hook.Moment != plugin.PreToolUse {
			return object{} // not "allow", which would outrank the user's own rules
		}
		return object{"hookSpecificOutput": object{
			"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": verdict.Reason,
		}}
	})
}

func (c *cli) askPermission(ctx context.Context, request controlRequest) permission {
	if verdict := c.host.Hook(ctx, toolHook(plugin.PermissionRequest, request.Tool, request.Input)); verdict.Block {
		return deny(cmp.Or(verdict.Reason, "The flow forbids it."))
	}
	return permission{Behavior: "allow", Input: request.Input}
}

// mcpConfig returns the file for --mcp-config, whose servers claude adds to the user's own.
func mcpConfig(servers []plugin.MCPServer) []byte {
	entries := object{}
	for _, server := range servers {
		entries[server.Name] = object{
			"type": "http", "url": server.URL, "headers": object{"Authorization": "Bearer " + server.Token},
			"timeout":    foreverSeconds * 1000,
			"alwaysLoad": true, // or the first prompt may go without its tools
		}
	}
	content, _ := json.Marshal(object{"mcpServers": entries}) // strings, numbers and booleans
	return content
}
