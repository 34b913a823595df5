package plugin

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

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

const serverNoticeStart = "the MCP server "

// ServerNotice returns the [Notice] that an MCP server did not start. cause may be "", and
// advice is the next step. The host shows only a session's first for each server, so an adapter may repeat it.
func ServerNotice(name, cause, advice string) Event {
	cause = cmp.Or(strings.TrimSpace(hostsOnly(cause)), "no cause is known")
	text := serverNoticeStart + strconv.Quote(name) + " did not start, so the agent works without its tools: " + cause + "\n" + advice
	return Event{Kind: Notice, Text: text}
}

// FailedServer returns the name in a [ServerNotice], or false for any other event.
func (e Event) FailedServer() (name string, ok bool) {
	rest, ok := strings.CutPrefix(e.Text, serverNoticeStart)
	if !ok || e.Kind != Notice {
		return "", false
	}
	quoted, _ := strconv.QuotedPrefix(rest) // without one, the next step fails
	name, err := strconv.Unquote(quoted)
	return name, err == nil
}

// hostsOnly cuts each URL down to its scheme and host, since the rest of a server's address may be its key.
func hostsOnly(text string) string {
	address := regexp.MustCompile(`\b((?:https?|wss?)://)(?:[^\s/"]*@)?([^\s/?#")]*)(?:[/?#][^\s"]*[^\s"),.:])?`)
	return address.ReplaceAllString(text, "$1$2")
}
