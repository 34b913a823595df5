package gateway

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/apiusage"
)

// A report holds the fields that the meter reads from an answer, or from one event of a stream.
type report struct {
	Model         string
	Tier          string `json:"service_tier"`
	Usage         *json.RawMessage
	UsageMetadata *json.RawMessage // Google's
	Error         json.RawMessage
	Type          string
	Message       *report                            // in Anthropic's message_start
	Response      *report                            // in the events of Responses
	Choices       []struct{ Usage *json.RawMessage } // where Moonshot puts a stream's count
	Item          item                               // in an event of Responses
	Output        []item                             // in a whole answer of Responses
}

// An item is one part of an answer in the Responses API. The answer's usage leaves
// out the tools that the server ran, so those are counted from its items.
type item struct {
	Type   string
	Action struct{ Type string }
}

// isSearch reports whether the item is a web search, which has a fee. Opening a page has none.
func (i item) isSearch() bool {
	return i.Type == "web_search_call" && cmp.Or(i.Action.Type, "search") == "search"
}

// unpricedTools are the items that have a fee which hmz does not know.
var unpricedTools = []string{"code_interpreter_call", "file_search_call", "image_generation_call"}

// A meter turns one answer's running totals into increments.
type meter struct {
	outliner
	x        exchange
	answer   apiusage.Answer
	searches int64          // the searches counted in a stream's events so far
	spent    []plugin.Usage // the totals that were reported to the route
	counted  bool
}

// newMeter reports usage under the model that was asked for, whose price the budget
// has checked, rather than under the dated snapshot that the server names.
func newMeter(x exchange) *meter {
	m := &meter{x: x, answer: apiusage.Answer{Dialect: x.dialect, Model: x.model, Tier: x.tier}}
	m.found = m.object
	if x.billing == search {
		m.answer.Searched(1)
		m.spend()
	}
	return m
}

// object meters one JSON object of the answer, as the outliner has shortened it.
func (m *meter) object(outline []byte) {
	has := func(field string) bool { return bytes.Contains(outline, []byte(field)) }
	if m.x.billing == free || !has(`"usage":{`) && !has(`"usageMetadata":{`) && !has(`"error"`) && !has(`"`+itemDone+`"`) {
		return
	}
	var r report
	_ = json.Unmarshal(outline, &r) // a field of another type does not spoil the rest
	inner := cmp.Or(r.Response, r.Message, &r)
	m.answer.Model = cmp.Or(m.answer.Model, inner.Model)
	if r.Type == itemDone {
		m.searches += m.countTools(r.Item)
	}
	m.answer.Searched(max(m.searches, m.countTools(inner.Output...)))
	total := cmp.Or(r.Usage, inner.Usage, r.UsageMetadata)
	if total == nil && len(r.Choices) > 0 {
		total = r.Choices[0].Usage
	}
	if total != nil {
		m.answer.Read(*total)
		if inner.Tier != "" && inner.Tier != "auto" { // the server may have used another tier than was asked for
			m.answer.Tier = inner.Tier
		}
	}
	m.spend()
	switch {
	case len(inner.Error) > 0 && string(inner.Error) != "null":
		m.failed(inner.Error)
	case r.Type == "error":
		m.failed(outline)
	}
}

const itemDone = "response.output_item.done"

func (m *meter) countTools(items ...item) (searches int64) {
	for _, i := range items {
		if i.isSearch() {
			searches++
		}
		if slices.Contains(unpricedTools, i.Type) {
			m.answer.NoteUnknown(i.Type)
		}
	}
	return searches
}

// spend reports to the route how the totals have changed. If the model or tier has changed,
// as when the tier is named only at the end, it takes back what it reported under the old one.
func (m *meter) spend() {
	var changes []plugin.Usage
	for _, told := range m.spent {
		changes = plugin.AddUsage(changes, told.Combine(told, func(n, _ int64) int64 { return -n }))
	}
	now := m.answer.Usage()
	for _, used := range now {
		m.counted = m.counted || used.Tokens() > 0
		changes = plugin.AddUsage(changes, used)
	}
	for _, change := range changes {
		if !change.IsEmpty() || change.Unknown != "" && !slices.Contains(m.spent, change) {
			change.Unknown = m.x.mask(change.Unknown)
			m.x.Spend(change)
		}
	}
	m.spent = now
}

// failed reports an error that came after a status of 200.
func (m *meter) failed(text []byte) {
	m.counted = true // a failed answer is not expected to count its tokens
	m.x.report(refusal(0, nil, m.x.mask(string(text)), time.Now()))
}

const (
	stringLimit  = 2 << 10
	partLimit    = 32 << 10
	outlineLimit = 1 << 20
	// partDepth is the depth from which an object is content, and not the answer or its envelope.
	partDepth = 3
)

// An outliner finds the JSON objects in an answer, which is one object or a stream of
// server-sent events. One event can hold all that a model wrote, so it shortens each object
// to bound its memory: it cuts long strings, and empties any large "part", meaning an
// array or an object at partDepth. The counts of tokens are small, and so survive.
type outliner struct {
	found func(object []byte) // it must not keep the slice

	kept      []byte // the shortened object so far
	line      []byte // the start of the current line, outside any object
	event     bool   // the open object is an event's data
	resuming  bool   // the object continues after the next "data:"
	depth     int
	partDepth int  // of the outermost open part, or 0
	partAt    int  // where its content starts in kept
	emptied   bool // the open part was too large, and its content is being dropped
	inString  bool
	stringAt  int // where the open string starts in kept, or -1 once it is cut
	escape    int // the bytes that an escape still needs, or -1 just after a backslash
}

func (o *outliner) read(piece []byte) {
	for _, b := range piece {
		switch {
		case o.depth == 0 || o.resuming:
			o.between(b)
		case b == '\n' && o.event:
			o.resuming = true
			o.line = o.line[:0]
		case o.inString:
			o.text(b)
		default:
			o.structure(b)
		}
	}
}

// between looks for an object that starts a line, or follows its "data:".
func (o *outliner) between(b byte) {
	const field = "data:"
	switch {
	case b == '\n':
		if len(o.line) == 0 && o.resuming { // the event ended in mid-object
			*o = outliner{found: o.found, kept: o.kept}
		}
		o.line = o.line[:0]
	case b <= ' ' || b >= 0x80: // space, or a byte order mark
	case b == '{' && !o.resuming && (len(o.line) == 0 || string(o.line) == field):
		o.kept = o.kept[:0]
		o.event = len(o.line) > 0
		o.structure(b)
	case len(o.line) <= len(field):
		o.line = append(o.line, b)
		o.resuming = o.resuming && string(o.line) != field
	}
}

func (o *outliner) text(b byte) {
	whole := o.escape == 0 // b is not inside an escape, so the string may be cut here
	switch {
	case o.escape < 0 && b == 'u':
		o.escape = 4
	case o.escape < 0:
		o.escape = 0
	case o.escape > 0:
		o.escape--
	case b == '\\':
		o.escape = -1
	case b == '"':
		o.inString = false
		o.keep(b)
		return
	}
	if whole && o.stringAt >= 0 && len(o.kept)-o.stringAt > stringLimit {
		o.stringAt = -1
	}
	if o.stringAt >= 0 {
		o.keep(b)
	}
}

func (o *outliner) structure(b byte) {
	switch b {
	case ' ', '\t', '\r', '\n':
		return
	case '"':
		o.inString = true
		o.stringAt = len(o.kept)
	case '{', '[':
		o.depth++
		if o.partDepth == 0 && (b == '[' || o.depth == partDepth) {
			o.partDepth = o.depth
			o.partAt = len(o.kept) + 1
		}
	case '}', ']':
		if o.depth == o.partDepth {
			o.partDepth = 0
			o.emptied = false
		}
		o.depth--
	}
	o.keep(b)
	if o.depth == 0 {
		o.line = o.line[:0]
		o.found(o.kept)
	}
}

func (o *outliner) keep(b byte) {
	if o.partDepth > 0 && len(o.kept)-o.partAt > partLimit {
		o.kept = o.kept[:o.partAt]
		o.emptied = true
	}
	if !o.emptied && len(o.kept) < outlineLimit {
		o.kept = append(o.kept, b)
	}
}
