package main

import (
	"encoding/json"
	"testing"

	"hmz.local/sdk/plugin"
)

type listener struct {
	plugin.Host
	events []plugin.Event
}

func (l *listener) Emit(event plugin.Event) { l.events = append(l.events, event) }

func TestACompactionIsNoPartOfAnAnswer(t *testing.T) {
	for text, want := range map[string]bool{
		"Compacting conversation context…": true,
		"Compaction completed.\n- Messages compacted: 12\n- Tokens before: 250,000\n- Tokens after: 900": true,
		"Compaction completed. The database is smaller now.":                                             false,
	} {
		host := &listener{}
		params, _ := json.Marshal(map[string]any{"update": map[string]any{"sessionUpdate": "agent_message_chunk", "content": map[string]string{"text": text}}})
		if taken := compactionNotices(host)("session/update", params); taken != want || (len(host.events) == 1) != want {
			t.Errorf("%q was taken: %t, with the notices %v", text, taken, host.events)
		}
	}
}
