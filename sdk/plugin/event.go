package plugin

// An EventKind says what an [Event]'s text is.
type EventKind string

// The events that an adapter may emit.
const (
	Text         EventKind = "text"          // a whole message, not a fragment
	Reasoning    EventKind = "reasoning"     // a whole block of thinking
	Tool         EventKind = "tool"          // the tool's name, a space, its arguments
	Subagent     EventKind = "subagent"      // its name, a space, its job
	SubagentEnds EventKind = "subagent-ends" // the same text as its Subagent event
	Took         EventKind = "took"          // steered words that reached the agent
	Notice       EventKind = "notice"        // a wait or a retry of the CLI's
)

// An Event is something that the agent did.
type Event struct {
	Kind  EventKind
	Text  string
	Whose string // the id of the sub-agent that did it, else ""
}
