package plugin

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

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
