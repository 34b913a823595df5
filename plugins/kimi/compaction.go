package main

import (
	"encoding/json"
	"regexp"

	"hmz.local/sdk/plugin"
)

// compactionWords match a whole fragment with which kimi tells of a compaction.
var compactionWords = regexp.MustCompile(`^(Compacting conversation context(…| with instruction: (?s:.*))|Compaction cancelled\.|` +
	`Compaction is blocked by the current turn; .*|Compaction completed\.(\n- [A-Za-z ]+: [\d,]+){3})$`)

// compactionNotices turns kimi's messages about a compaction into notices. kimi sends them as the agent's own words, so they
// would become a part of the answer.
func compactionNotices(host plugin.Host) func(string, json.RawMessage) bool {
	return func(_ string, params json.RawMessage) (taken bool) {
		var note struct {
			Update struct {
				SessionUpdate string
				Content       struct{ Text string }
			}
		}
		plugin.DecodeJSON(params, &note)
		if note.Update.SessionUpdate != "agent_message_chunk" || !compactionWords.MatchString(note.Update.Content.Text) {
			return false
		}
		host.Emit(plugin.Event{Kind: plugin.Notice, Text: note.Update.Content.Text})
		return true
	}
}
