package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// A requestLog follows the requests in a conversation's log, its sub-agents' too.
// Over ACP, qwen tells of no retry, and of no model for its tokens.
type requestLog struct {
	host    plugin.Host
	pattern string
	offset  int64
	err     error          // of the last read
	usage   []plugin.Usage // of the running turn
}

// A request is a telemetry event in the log.
type request struct {
	Event   string `json:"event.name"`
	Model   string
	Input   int64  `json:"input_token_count"`
	Output  int64  `json:"output_token_count"`
	Cached  int64  `json:"cached_content_token_count"`
	Thought int64  `json:"thoughts_token_count"`
	Total   int64  `json:"total_token_count"`
	Status  int    `json:"status_code"`
	Error   string `json:"error_message"`
}

// usage allows for Gemini's API, whose output leaves out the thoughts.
func (r request) usage() plugin.Usage {
	output := r.Output
	if r.Total == r.Input+r.Output+r.Thought {
		output += r.Thought
	}
	return plugin.Usage{Model: r.Model, Input: max(r.Input-r.Cached, 0), CacheRead: r.Cached, Output: output, Reasoning: r.Thought}
}

// notice describes a failed request that qwen may retry, or returns "" for one that it does not. hmz recognises a limit by
// these words.
func (r request) notice() string {
	switch kind := failure.Classify(r.Status, r.Error); {
	case kind == failure.Throttled, kind == failure.Spent && r.Status == 429:
		return fmt.Sprintf("qwen met a rate limit (%s), and may try again", r.Error)
	case kind == failure.Dropped:
		return fmt.Sprintf("qwen's request failed (%s), and it may try again", r.Error)
	}
	return ""
}

// newLines leaves a line that qwen is still writing for the next call.
func (l *requestLog) newLines(ctx context.Context) ([]byte, error) {
	data, err := l.host.ReadLog(ctx, l.pattern, l.offset)
	data = data[:bytes.LastIndexByte(data, '\n')+1]
	l.offset += int64(len(data))
	return data, err
}

func (l *requestLog) read(ctx context.Context) {
	var data []byte
	data, l.err = l.newLines(ctx)
	for line := range bytes.Lines(data) {
		var record struct{ SystemPayload struct{ UIEvent request } }
		_ = json.Unmarshal(line, &record) // a field of another shape stays empty
		switch r := record.SystemPayload.UIEvent; r.Event {
		case "qwen-code.api_response":
			l.usage = plugin.AddUsage(l.usage, r.usage())
			l.host.Spend(l.usage...)
		case "qwen-code.api_error":
			if text := r.notice(); text != "" {
				l.host.Emit(plugin.Event{Kind: plugin.Notice, Text: text})
			}
		}
	}
}

// withoutRequest fails an answer for which the log shows no request. Either the
// answer is qwen's own, or a budget would pass on tokens that nobody counted.
func (l *requestLog) withoutRequest(answer string) error {
	if l.err != nil {
		return failure.New(failure.Failed, "cannot count qwen's turn: %v; check this qwen with `hmz plugin test qwen`", l.err)
	}
	return failure.Unasked(manifest.Name, answer)
}
