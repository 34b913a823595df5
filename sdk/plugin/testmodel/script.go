package testmodel

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// A Script decides the answer to one request. Calls may overlap.
type Script func(Request) Reply

// A Request is what a CLI asked of the model, in any dialect.
type Request struct {
	Path    string
	Model   string
	Key     string // from x-api-key, else the bearer token
	System  string
	History []Message
	Tools   []Tool
	Stream  bool
	Body    json.RawMessage // as it was sent

	namespaces map[string]string // by tool, for those that the Responses API groups
}

// A Role says who a [Message] is from.
type Role string

// The roles.
const (
	User       Role = "user"
	Assistant  Role = "assistant"
	ToolResult Role = "tool"
	System     Role = "system" // a note of the CLI's, in mid-conversation
)

// A Message is one piece of the conversation: a text, a call or a tool's result.
type Message struct {
	Role Role
	Text string
	Call *Call // only from the Assistant
}

// A Tool is one that the CLI offers to the model.
type Tool struct {
	Name   string
	Schema json.RawMessage // of its arguments
}

// A Call is the model's use of a tool.
type Call struct {
	Name string
	// Arguments is a JSON object, or a JSON string for a Responses custom tool.
	Arguments json.RawMessage
}

// A Reply is the model's answer.
type Reply struct {
	Reasoning string
	Text      string
	Call      *Call
	// Shell is a command for whichever shell tool the CLI offers. It replaces Call.
	Shell string
	// Usage is laid over the answer's usage object, entry by entry, under the
	// dialect's own names. [Model.Tokens] does not follow it.
	Usage map[string]any

	// Status, unless 0 or 200, makes the reply an error whose message is Text.
	Status int
	Header map[string]string
	Body   string // replaces an error's whole body

	// The model is silent until Gate is closed or sent to, and then for Delay.
	Gate  <-chan struct{}
	Delay time.Duration

	namespace string // of Call
}

// Said reports whether a message from role holds text.
func (r Request) Said(role Role, text string) bool {
	return slices.ContainsFunc(r.History, func(m Message) bool {
		return m.Role == role && strings.Contains(m.Text, text)
	})
}

// Offers reports whether the CLI offers a tool of that name.
func (r Request) Offers(name string) bool {
	return slices.ContainsFunc(r.Tools, func(t Tool) bool { return t.Name == name })
}

// prose is content that an API sends as a string or as a list of parts.
type prose []part

// A part is one block of content. Each dialect fills only some fields.
type part struct {
	Type    string          `json:"type"`
	Text    string          `json:"text"`
	Name    string          `json:"name"`
	Input   json.RawMessage `json:"input"`
	Content prose           `json:"content"`
}

func (p *prose) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]part)(p))
	}
	*p = prose{{Type: "text"}}
	return json.Unmarshal(data, &(*p)[0].Text)
}

func (p prose) String() string {
	texts := make([]string, len(p))
	for i, part := range p {
		texts[i] = part.Text
	}
	return strings.Join(texts, "\n")
}

// add appends the texts of content to the history. A system message that comes
// before any other is the system prompt.
func (r *Request) add(role Role, content prose) {
	if role == "developer" {
		role = System
	}
	if role == System && len(r.History) == 0 {
		r.System = strings.TrimPrefix(r.System+"\n"+content.String(), "\n")
		return
	}
	for _, part := range content {
		if part.Text != "" {
			r.History = append(r.History, Message{Role: role, Text: part.Text})
		}
	}
}

func (r *Request) addCall(name string, arguments []byte) {
	r.History = append(r.History, Message{Role: Assistant, Call: &Call{Name: name, Arguments: arguments}})
}

func (r *Request) addResult(content prose) {
	r.History = append(r.History, Message{Role: ToolResult, Text: content.String()})
}
