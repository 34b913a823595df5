package plugin

import "slices"

// A Capability is something that not every CLI can do. A role names those it
// relies on in needs=, and a run checks them before it starts.
type Capability string

// The capabilities. A host ignores any that it does not know.
const (
	CanResume    Capability = "resume"    // go on with a conversation in a new process
	CanFork      Capability = "fork"      // branch a conversation
	CanSteer     Capability = "steer"     // take words during a turn
	CanInterrupt Capability = "interrupt" // end a turn and keep the process
	CanContinue  Capability = "continue"  // keep the prompt and the work of a turn that was cut short
	CanSchema    Capability = "schema"    // hold an answer to a JSON schema by itself
	CanAsk       Capability = "ask"       // put the agent's questions to a person
	CanCount     Capability = "usage"     // report a turn's tokens
	CanPrice     Capability = "cost"      // report a turn's cost
	CanGauge     Capability = "quota"     // report a subscription's [Quota]
	CanPursue    Capability = "goal"      // work on a [Turn.Goal] until it judges it met
	CanDisallow  Capability = "disallow"  // withhold [Spec.DisallowedTools] from the model
	CanMCP       Capability = "mcp"       // offer the tools of [Spec.MCP]
	CanTrace     Capability = "trace"     // turn the CLI's logs into spans; [Serve] adds it for [WithTracer]
)

// Capabilities lists every capability that this SDK knows.
var Capabilities = []Capability{
	CanResume, CanFork, CanSteer, CanInterrupt, CanContinue, CanSchema, CanAsk, CanCount, CanPrice, CanGauge, CanPursue, CanDisallow, CanMCP, CanTrace,
	PreToolUse, PermissionRequest, SubagentStart, SubagentStop,
}

// Can reports whether the adapter declares capability.
func (m Manifest) Can(capability Capability) bool {
	return slices.Contains(m.Capabilities, capability)
}
