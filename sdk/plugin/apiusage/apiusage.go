// Package apiusage reads the usage objects that models' servers send, in every
// dialect. The gateway finds them on the wire, and an adapter in its CLI's output.
package apiusage

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"hmz.local/sdk/plugin"
)

const (
	// mostTokens keeps a sum of counts from overflowing.
	mostTokens = 1e12
	// mostUnknown is how many unknown fields of one answer are named.
	mostUnknown = 8
)

// An Answer gathers the usage of one answer, which a stream gives several times.
type Answer struct {
	Dialect plugin.Dialect
	Model   string
	// Tier is the one that was asked for, or that the answer names outside its usage.
	Tier string

	own           counts
	others        []iteration
	speed, region string
	unknown       []string
}

type counts [counters]int64

// An iteration is work within an answer that the answer's own counts leave out.
type iteration struct {
	counts
	model   string // "" is the answer's
	advisor bool
}

// Read takes a usage object. Its counts are totals so far, not increments.
func (a *Answer) Read(usage json.RawMessage) {
	var fields map[string]any
	_ = json.Unmarshal(usage, &fields) // what is not a JSON object has no counts
	a.read(&a.own, "", fields)
}

// Searched says that the server has so far searched the web n times, for a dialect whose usage does not.
func (a *Answer) Searched(n int64) { a.own[searches] = max(a.own[searches], n) }

// NoteUnknown names something in the answer that may cost money, and has no count here.
func (a *Answer) NoteUnknown(name string) {
	name = fmt.Sprintf("%.80s", name)
	if len(a.unknown) < mostUnknown && !slices.Contains(a.unknown, name) {
		a.unknown = append(a.unknown, name)
	}
}

func (a *Answer) read(into *counts, prefix string, fields map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		path, value := prefix+name, fields[name]
		if !isBlank(value) && !a.take(into, path, value) {
			a.NoteUnknown(path)
		}
	}
}

// take stores one field of a usage object, and reports whether it has understood the field.
func (a *Answer) take(into *counts, path string, value any) bool {
	means := meanings[path]
	if means == ignored {
		return true
	}
	switch value := value.(type) {
	case map[string]any:
		a.read(into, path+".", value)
		return true
	case float64:
		if means == unknown || means > counters || value < 0 || value > mostTokens {
			return false
		}
		into[means] = max(into[means], int64(value))
		return true
	case string:
		if means == speed {
			a.speed = value
		}
		if means == region {
			a.region = value
		}
		return means == speed || means == region
	case []any:
		return means == iterations && into == &a.own && a.takeIterations(value)
	}
	return false
}

func (a *Answer) takeIterations(list []any) bool {
	a.others = nil
	for _, item := range list {
		fields, ok := item.(map[string]any)
		if !ok {
			return false
		}
		kind, _ := fields["type"].(string)
		if kind == "message" { // the answer's own counts are the sum of these
			continue
		}
		other := iteration{advisor: kind == "advisor_message"}
		if !other.advisor && kind != "compaction" {
			a.NoteUnknown("iterations." + kind)
		}
		other.model, _ = fields["model"].(string)
		delete(fields, "type")
		delete(fields, "model")
		a.read(&other.counts, "", fields)
		a.others = append(a.others, other)
	}
	return true
}

func isBlank(value any) bool {
	if list, ok := value.([]any); ok {
		return len(list) == 0
	}
	return value == nil || value == 0.0 || value == "" || value == false
}

// Usage returns all that the answer has used so far: an entry for its own
// model, any for the models that it called on, and one for each unknown field.
func (a *Answer) Usage() (all []plugin.Usage) {
	for _, part := range append([]iteration{{counts: a.own}}, a.others...) {
		used := part.usage(a.Dialect)
		used.Model = cmp.Or(part.model, a.Model)
		used.Region = a.region
		if !part.advisor {
			used.Tier = cmp.Or(a.speed, a.Tier)
		}
		if !used.IsEmpty() {
			all = plugin.AddUsage(all, used)
		}
	}
	for _, name := range a.unknown {
		all = append(all, plugin.Usage{Model: a.Model, Unknown: name})
	}
	return all
}

func (c counts) usage(dialect plugin.Dialect) plugin.Usage {
	used := plugin.Usage{
		Input: c[input] + c[toolInput], Output: c[output] + c[thoughts], Reasoning: c[reasoning] + c[thoughts],
		CacheRead: c[cacheRead], CacheWrite: max(c[cacheWrite], c[cacheWriteHour]+c[cacheWriteShort]),
		CacheWriteHour: c[cacheWriteHour], Searches: c[searches],
	}
	cached := used.CacheRead + used.CacheWrite
	if dialect != plugin.AnthropicMessages { // the others' input includes the cache
		used.Input = max(0, used.Input-cached)
	}
	used.Prompt = used.Input + cached
	return used
}

// A meaning is what a field of a usage object says.
type meaning int

const (
	unknown meaning = iota

	input
	output
	cacheRead
	cacheWrite
	cacheWriteHour
	cacheWriteShort
	reasoning
	searches
	toolInput // Google counts it apart from the input
	thoughts  // Google counts them apart from the output
	counters  // ends the meanings that are numbers

	speed
	region
	iterations
	ignored // a total, a part of another count, or something that costs nothing
)

// meanings has the fields of all dialects, by their path. An ignored field is skipped with all that it holds.
var meanings = map[string]meaning{
	// Anthropic Messages
	"input_tokens":                             input,
	"output_tokens":                            output,
	"cache_read_input_tokens":                  cacheRead,
	"cache_creation_input_tokens":              cacheWrite,
	"cache_creation.ephemeral_1h_input_tokens": cacheWriteHour,
	"cache_creation.ephemeral_5m_input_tokens": cacheWriteShort,
	"output_tokens_details.thinking_tokens":    reasoning,
	"server_tool_use.web_search_requests":      searches,
	"server_tool_use.web_fetch_requests":       ignored,
	"server_tool_use.tool_search_requests":     ignored,
	"speed":                                    speed,
	"inference_geo":                            region,
	"iterations":                               iterations,
	"service_tier":                             ignored, // its "priority" is capacity that was bought ahead

	// OpenAI Responses
	"input_tokens_details.cached_tokens":      cacheRead,
	"input_tokens_details.cache_write_tokens": cacheWrite,
	"output_tokens_details.reasoning_tokens":  reasoning,
	"input_tokens_details.text_tokens":        ignored,
	"output_tokens_details.text_tokens":       ignored,
	"total_tokens":                            ignored,

	// Chat Completions
	"prompt_tokens":                                        input,
	"completion_tokens":                                    output,
	"prompt_tokens_details.cached_tokens":                  cacheRead,
	"prompt_tokens_details.cache_write_tokens":             cacheWrite,
	"completion_tokens_details.reasoning_tokens":           reasoning,
	"prompt_tokens_details.text_tokens":                    ignored,
	"prompt_tokens_details.image_tokens":                   ignored,
	"completion_tokens_details.text_tokens":                ignored,
	"completion_tokens_details.accepted_prediction_tokens": ignored,
	"completion_tokens_details.rejected_prediction_tokens": ignored,

	// DeepSeek, Moonshot and OpenRouter
	"prompt_cache_hit_tokens":  cacheRead,
	"prompt_cache_miss_tokens": ignored,
	"cached_tokens":            cacheRead,
	"cost":                     ignored,
	"cost_details":             ignored,
	"is_byok":                  ignored,

	// Gemini
	"promptTokenCount":           input,
	"candidatesTokenCount":       output,
	"cachedContentTokenCount":    cacheRead,
	"toolUsePromptTokenCount":    toolInput,
	"thoughtsTokenCount":         thoughts,
	"totalTokenCount":            ignored,
	"promptTokensDetails":        ignored,
	"candidatesTokensDetails":    ignored,
	"cacheTokensDetails":         ignored,
	"toolUsePromptTokensDetails": ignored,
	"trafficType":                ignored,
}
