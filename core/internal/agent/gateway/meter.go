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
	searches int64          // in the events so far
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
		if inner.Tier != "" && inner.Tier != "auto" { // the server may have served another than was asked for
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
	m.counted = true // an error costs nothing more
	m.x.report(refusal(0, nil, m.x.mask(string(text)), time.Now()))
}
