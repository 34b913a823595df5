package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"hmz.local/sdk/plugin"
)

// The scripted model has no cache, so these figures are made up.
func TestUsageCountsEachRequestOnce(t *testing.T) {
	s := &session{id: "T", model: "m", threads: map[string]*thread{}}
	report := func(turn string, total int) {
		s.notified("thread/tokenUsage/updated", fmt.Appendf(nil, `{"threadId":"T","turnId":%q,"tokenUsage":{"total":{"inputTokens":%d},
			"last":{"inputTokens":800,"cachedInputTokens":500,"outputTokens":30,"reasoningOutputTokens":10,"moonTokens":2,"sunTokens":0}}}`, turn, total))
	}
	report("old", 1000)
	s.notified("turn/started", json.RawMessage(`{"threadId":"T","turn":{"id":"new"}}`))
	report("new", 1000)
	report("new", 1800)
	report("new", 1800)
	if want := []plugin.Usage{{Model: "m", Input: 300, CacheRead: 500, Output: 30, Reasoning: 10, Prompt: 800}, {Model: "m", Unknown: "moonTokens"}}; !slices.Equal(s.usageByModel(), want) {
		t.Errorf("usage %+v, want %+v", s.usageByModel(), want)
	}
}
