package plugin

import "encoding/json"

// A Moment is a point inside a CLI's turn at which a flow can be called. An
// adapter that reports one lists it among its capabilities.
type Moment = Capability

// The moments that adapters report. The host has the rest from what it sees itself.
const (
	// PreToolUse comes before every use of a tool. If the flow blocks it, the tool must not run.
	PreToolUse Moment = "pre_tool_use"
	// PermissionRequest comes where the CLI would ask a person for permission. A block refuses it.
	PermissionRequest Moment = "permission_request"
	SubagentStart     Moment = "subagent_start"
	SubagentStop      Moment = "subagent_stop"
)

// A Hook tells the flow that a [Moment] has come, and what it is about.
type Hook struct {
	Moment  Moment
	Tool    string          // the CLI's name for it
	Input   json.RawMessage // the tool's arguments, as the CLI has them
	Command string          // the shell command, if the tool runs one

	Subagent string // its name
	Text     string // its task at the start, and its last words at the stop
}

// A Verdict is a flow's answer to a [Hook].
type Verdict struct {
	Block  bool
	Reason string // for the model
}

// An MCPServer offers tools over MCP's streamable HTTP, on the loopback.
type MCPServer struct {
	Name, URL string
	// Token goes in the header "Authorization: Bearer". Keep it out of Command.Args.
	Token string
}

// HookTool is the one tool of [Spec.HookServer], and does what [Host.Hook] does. Its
// arguments are the fields of a [Hook], and "shell": the name of the tool whose input
// has the command. Its text is {} or {"decision":"block","reason":"…"}.
const HookTool = "hook"

// CommandIn returns the "command" of a shell tool's input.
func CommandIn(input json.RawMessage) string {
	// A struct would also match the key "Command", and so could show a hook another command than the one that runs.
	var fields map[string]any
	_ = json.Unmarshal(input, &fields) // another shape has none
	command, _ := fields["command"].(string)
	return command
}
