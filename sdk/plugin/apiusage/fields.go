package apiusage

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
