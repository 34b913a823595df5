package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"hmz.local/sdk/plugin"
)

type subagent struct {
	title   string
	task    string
	counted string // the id of its last message in the ledger
}

// emit, like every method in this file but watchServers, runs with c.mu held.
func (c *cli) emit(kind plugin.EventKind, text, whose string) {
	if c.turn != nil && !c.turn.aside && text != "" {
		c.host.Emit(plugin.Event{Kind: kind, Text: text, Whose: whose})
	}
}

func (c *cli) spend() {
	if c.turn != nil && !c.turn.aside {
		c.host.Spend(c.ledger.total()...)
	}
}

func (c *cli) onAssistant(l *line) {
	if l.IsAPIError { // not the model's words; the result repeats them
		if c.turn != nil && l.AgentID == "" {
			c.turn.errorCode = l.Error
		}
		return
	}
	if l.Local != "" { // a command's output; the result repeats it
		return
	}
	for _, block := range l.Message.Content {
		switch block.Type {
		case "text":
			c.emit(plugin.Text, string(block.Text), l.AgentID)
		case "thinking":
			c.emit(plugin.Reasoning, string(block.Thinking), l.AgentID)
		case "tool_use", "server_tool_use":
			c.emit(plugin.Tool, block.Name+" "+string(block.Input), l.AgentID)
		}
	}
	// A sub-agent's requests are not streamed, so until the result there are only
	// their opening counts. Each block of a message repeats them.
	if sub := c.subagents[l.AgentID]; sub != nil && sub.counted != l.Message.ID {
		sub.counted = l.Message.ID
		c.ledger.note(l.Message.Usage.of(l.Message.Model))
		c.spend()
	}
}

func (c *cli) onStream(l *line) {
	if l.Event == nil || l.Parent != "" {
		return
	}
	switch l.Event.Type {
	case "message_start":
		c.ledger.open(l.Event.Message.Usage.of(l.Event.Message.Model))
		c.spend()
	case "message_delta":
		c.ledger.close(l.Event.Usage)
		c.spend()
	}
}

func (c *cli) onSystem(l *line) {
	switch l.Subtype {
	case "init":
		c.onInit(l)
	case "api_retry":
		c.emit(plugin.Notice, retryNotice(l), "")
	case "model_fallback":
		c.emit(plugin.Notice, fmt.Sprintf("claude falls back from %s to %s", l.OriginalModel, l.FallbackModel), "")
	case "compact_boundary":
		c.emit(plugin.Notice, "claude compacted the conversation", "")
	case "task_started":
		if l.TaskType == "local_agent" {
			sub := &subagent{title: cmp.Or(l.SubagentType, "agent") + " " + l.Description, task: l.Prompt}
			c.subagents[l.TaskID] = sub
			c.emit(plugin.Subagent, sub.title, l.TaskID)
		}
	case "task_notification":
		c.endSubagent(l.TaskID)
	}
}

// onInit handles the line that starts each exchange. It reports the conversation's id only now, because nothing could be
// resumed earlier.
func (c *cli) onInit(l *line) {
	c.model = l.Model
	if l.SessionID != "" && l.SessionID != c.id {
		c.id = l.SessionID
		c.host.Identify(c.id)
	}
	// claude drops a schema that it cannot compile, and does not say so.
	if len(c.schema) > 0 && l.Tools != nil && !slices.Contains(l.Tools, "StructuredOutput") {
		c.emit(plugin.Notice, "claude cannot use this schema, so only hmz holds the answer to it", "")
	}
}

func (c *cli) endSubagent(id string) {
	if sub := c.subagents[id]; sub != nil {
		delete(c.subagents, id)
		c.emit(plugin.SubagentEnds, sub.title, id)
	}
}

func retryNotice(l *line) string {
	cause := "no answer from the model"
	if l.ErrorStatus != 0 {
		cause = fmt.Sprintf("HTTP %d (%s)", l.ErrorStatus, l.Error)
	}
	delay := time.Duration(l.RetryDelayMS) * time.Millisecond
	return fmt.Sprintf("%s; claude's retry %d of %d is in %s", cause, l.Attempt, l.MaxRetries, delay.Round(100*time.Millisecond))
}

const (
	serversID = "mcp-status" // the id of the adapter's mcp_status request
	// claude gives a server 30 s to start, and does not hold up the prompt for it.
	serversPause    = 2 * time.Second
	mostServerLooks = 20
)

// A serverState is an MCP server in the init line, which has no Error, or in the answer to mcp_status.
type serverState struct{ Name, Status, Error string }

func (s serverState) failed() bool { return s.Status == "failed" || s.Status == "needs-auth" }

// A serverWatch follows the MCP servers of one process until each has started or failed.
type serverWatch struct {
	looks       int
	asking      bool
	unexplained []serverState // they have failed, and claude has yet to say why
	told        map[string]bool
}

// watchServers sees each line before the turn does.
func (c *cli) watchServers(l *line, data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case l.Type == "system" && l.Subtype == "init":
		var init struct {
			Servers []serverState `json:"mcp_servers"`
		}
		plugin.DecodeJSON(data, &init)
		c.onServersListed(init.Servers)
	case l.Type == "control_response" && l.Response.RequestID == serversID:
		var reply struct {
			Response struct {
				Response struct{ MCPServers []serverState }
			}
		}
		plugin.DecodeJSON(data, &reply)
		c.onServersExplained(reply.Response.Response.MCPServers)
	case l.Type == "result": // the process may be ended before it explains, so report the failures now
		c.tellOfServers(c.servers.unexplained)
	}
}

func (c *cli) onServersListed(servers []serverState) {
	c.servers.unexplained = nil
	for _, server := range servers {
		if server.failed() && !c.servers.told[server.Name] {
			c.servers.unexplained = append(c.servers.unexplained, server)
			c.askOfServers(0)
		}
	}
	c.awaitServers(servers)
}

func (c *cli) onServersExplained(servers []serverState) {
	c.servers.asking = false
	c.tellOfServers(servers)
	c.awaitServers(servers)
}

func (c *cli) awaitServers(servers []serverState) {
	for _, server := range servers {
		if server.Status == "pending" {
			c.askOfServers(serversPause)
		}
	}
}

func (c *cli) askOfServers(after time.Duration) {
	if c.servers.asking || c.servers.looks == mostServerLooks {
		return
	}
	c.servers.asking = true
	c.servers.looks++
	time.AfterFunc(after, func() {
		// Unlike c.send, this leaves a claude whose input is closed to finish its log.
		_ = plugin.WriteJSON(c.process, requestLine(serversID, object{"subtype": "mcp_status"}))
	})
}

func (c *cli) tellOfServers(servers []serverState) {
	for _, server := range servers {
		if !server.failed() || c.servers.told[server.Name] {
			continue
		}
		if c.servers.told == nil {
			c.servers.told = map[string]bool{}
		}
		c.servers.told[server.Name] = true
		cause, advice := server.Error, "Try it with `claude mcp list`. If it starts there, it needs something that the role's fence withholds."
		if server.Status == "needs-auth" {
			cause, advice = "it wants a sign-in", "Sign in to it with /mcp in claude."
		}
		c.host.Emit(plugin.ServerNotice(server.Name, cause, advice))
	}
}
