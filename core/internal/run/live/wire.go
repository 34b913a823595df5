package live

import (
	"path/filepath"
	"strings"
)

// protocol changes when a front end could misdirect a run of another release.
const protocol = 1

// maxText is the most that can be said, answered or asked at once, in bytes.
const maxText = 16 << 20

// A request is the one JSON object that a front end sends on a connection.
// Closing the connection calls it off.
type request struct {
	Protocol int    `json:"protocol"`
	Ticket   string `json:"ticket"` // read from the epic, which every fence hides, so an agent that reaches the socket cannot use it
	Op       string `json:"op"`
	Client   string `json:"client"` // a token, the same on all of one front end's connections
	To       string `json:"to,omitempty"`
	Text     string `json:"text,omitempty"`
	On       bool   `json:"on,omitempty"`
}

// The values of a request's Op. The last six are the methods of [Run] with those names.
const (
	opJoin   = "join"  // the front end is listed for as long as this connection lasts
	opWatch  = "watch" // a reply whenever there may be new events
	opSay    = "say"
	opAnswer = "answer"
	opStop   = "stop"
	opAway   = "away"
	opClaim  = "claim"
	opAside  = "aside"
)

// A reply answers a request. A watch gets many.
type reply struct {
	Error  string  `json:"error,omitempty"`
	Text   string  `json:"text,omitempty"`
	Status *Status `json:"status,omitempty"` // only if it has changed
}

const socketPrefix, socketSuffix = "run-", ".sock"

// EpicAt returns the name of the epic whose socket has this path, or "".
func EpicAt(path string) string {
	name, begins := strings.CutPrefix(filepath.Base(path), socketPrefix)
	if name, ends := strings.CutSuffix(name, socketSuffix); begins && ends {
		return name
	}
	return ""
}
