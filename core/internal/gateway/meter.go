package gateway

import (
	"bytes"
	"cmp"
	"encoding/json"
	"time"

	"hmz.local/sdk/plugin"
)

// A report is what the meter wants of an answer, or of one event of it.
type report struct {
	Model         string
	Usage         *counts
	UsageMetadata *counts // Google's
	Error         json.RawMessage
	Type          string
	Message       *report                   // in Anthropic's message_start
	Response      *report                   // in the events of Responses
	Choices       []struct{ Usage *counts } // where Moonshot puts a stream's count
}

// counts has the fields of all dialects.
type counts struct {
	Input         int64   `json:"input_tokens"`
	Output        int64   `json:"output_tokens"`
	CacheRead     int64   `json:"cache_read_input_tokens"`
	CacheWrite    int64   `json:"cache_creation_input_tokens"`
	InputDetails  details `json:"input_tokens_details"`
	OutputDetails details `json:"output_tokens_details"`

	Prompt            int64   `json:"prompt_tokens"`
	Completion        int64   `json:"completion_tokens"`
	PromptDetails     details `json:"prompt_tokens_details"`
	CompletionDetails details `json:"completion_tokens_details"`
	CacheHit          int64   `json:"prompt_cache_hit_tokens"` // DeepSeek's
	Cached            int64   `json:"cached_tokens"`           // Moonshot's

	PromptTokenCount, ToolUsePromptTokenCount, CachedContentTokenCount int64 // Google's, as are the next
	CandidatesTokenCount, ThoughtsTokenCount                           int64
}

type details struct {
	Cached     int64 `json:"cached_tokens"`
	CacheWrite int64 `json:"cache_write_tokens"`
	Reasoning  int64 `json:"reasoning_tokens"`
	Thinking   int64 `json:"thinking_tokens"`
}

func (c counts) usage(dialect plugin.Dialect) plugin.Usage {
	used := plugin.Usage{
		Input: max(c.Input, c.Prompt), Output: max(c.Output, c.Completion),
		CacheRead:  max(c.CacheRead, c.InputDetails.Cached, c.PromptDetails.Cached, c.CacheHit, c.Cached),
		CacheWrite: max(c.CacheWrite, c.InputDetails.CacheWrite, c.PromptDetails.CacheWrite),
		Reasoning:  max(c.OutputDetails.Reasoning, c.OutputDetails.Thinking, c.CompletionDetails.Reasoning),
	}
	if dialect == google {
		used.Input, used.CacheRead = c.PromptTokenCount+c.ToolUsePromptTokenCount, c.CachedContentTokenCount
		used.Output, used.Reasoning = c.CandidatesTokenCount+c.ThoughtsTokenCount, c.ThoughtsTokenCount
	}
	if dialect != plugin.AnthropicMessages { // the others' input includes the cache
		used.Input -= used.CacheRead + used.CacheWrite
	}
	return used
}

// A meter turns one answer's running totals into increments.
type meter struct {
	outliner
	x       exchange
	spent   plugin.Usage
	counted bool
}

func newMeter(x exchange) *meter {
	m := &meter{x: x}
	m.found = m.object
	return m
}

func (m *meter) object(outline []byte) {
	has := func(field string) bool { return bytes.Contains(outline, []byte(field)) }
	if m.x.billing == free || !has(`"usage":{`) && !has(`"usageMetadata":{`) && !has(`"error"`) {
		return
	}
	var r report
	_ = json.Unmarshal(outline, &r) // a field of another type does not spoil the rest
	inner := cmp.Or(r.Response, r.Message, &r)
	total := cmp.Or(r.Usage, inner.Usage, r.UsageMetadata)
	if total == nil && len(r.Choices) > 0 {
		total = r.Choices[0].Usage
	}
	if total != nil {
		m.count(cmp.Or(m.x.model, m.spent.Model, inner.Model), total.usage(m.x.dialect))
	}
	switch {
	case len(inner.Error) > 0 && string(inner.Error) != "null":
		m.failed(inner.Error)
	case r.Type == "error":
		m.failed(outline)
	}
}

// count names the model that was asked for, whose price a budget has checked,
// rather than the snapshot that answered.
func (m *meter) count(model string, total plugin.Usage) {
	raise := func(spent *int64, total int64) int64 {
		more := max(0, total-*spent)
		*spent += more
		return more
	}
	m.spent.Model = model
	more := plugin.Usage{
		Model: model, Input: raise(&m.spent.Input, total.Input), Output: raise(&m.spent.Output, total.Output),
		CacheRead: raise(&m.spent.CacheRead, total.CacheRead), CacheWrite: raise(&m.spent.CacheWrite, total.CacheWrite),
		Reasoning: raise(&m.spent.Reasoning, total.Reasoning),
	}
	if more != (plugin.Usage{Model: model}) {
		m.counted = true
		m.x.Spend(more)
	}
}

// failed reports an error that came after a status of 200.
func (m *meter) failed(text []byte) {
	m.counted = true // an error costs nothing more
	m.x.report(refusal(0, nil, m.x.mask(string(text)), time.Now()))
}
