package pi

import (
	"cmp"
	"io/fs"
	"path"
	"strings"
	"time"

	"hmz.local/sdk/plugin"
)

// An entry is one line of a conversation's log.
type entry struct {
	Type, Timestamp string
	ParentSession   string // session
	Message         message
	Model           string // usage, model_usage
	Usage           *tokens
}

func (e entry) At() time.Time {
	at, _ := time.Parse(time.RFC3339, e.Timestamp) // zero means that it has none
	return at
}

// Trace is the family's [plugin.Tracer].
func Trace(t *plugin.Trace) error {
	name, err := t.Find(sessionLog)
	if err != nil {
		return err
	}
	var main reader
	if err := plugin.Follow(t, plugin.Log{Name: name}, main.read); err != nil {
		return err
	}
	// Sub-agents write in a folder of the log's name, which a fork copies too.
	return fs.WalkDir(t.Home, strings.TrimSuffix(name, ".jsonl"), func(name string, file fs.DirEntry, err error) error {
		whose, isLog := strings.CutSuffix(path.Base(name), ".jsonl")
		if err != nil || !isLog || !file.Type().IsRegular() {
			return nil //nolint:nilerr // most conversations have no such folder
		}
		return plugin.Follow(t, plugin.Log{Name: name, Whose: whose}, (&reader{forked: main.forked}).read)
	})
}

// A reader follows one log, which marks neither turns nor the end of a fork's history.
type reader struct {
	forked time.Time // whatever is older was copied
	worked time.Time // the agent's last answer or tool result
	model  string
}

func (r *reader) read(track *plugin.Track, e *entry) (known bool) {
	switch at := e.At(); {
	case e.Type == "session" && e.ParentSession != "" && at.After(r.forked):
		r.forked = at
	case at.Before(r.forked):
	case e.Type == "message":
		r.message(track, &e.Message, at)
	case e.Usage != nil:
		track.Respond("", e.Usage.of(cmp.Or(e.Model, r.model)))
	}
	switch e.Type {
	case "session", "message", "model_change", "thinking_level_change", "usage", "compaction", "context_edit", "branch_summary",
		"custom", "custom_message", "label", "session_info", "title", "title_change", "model_usage", "service_tier_change",
		"reset_boundary", "ttsr_injection", "credential_pin", "session_init", "mode_change":
		return true
	}
	return false
}

func (r *reader) message(track *plugin.Track, m *message, at time.Time) {
	switch m.Role {
	case "user":
		// A steer was written while the agent still worked.
		if r.worked.IsZero() || m.Attribution != "agent" && !time.UnixMilli(m.Timestamp).Before(r.worked) {
			track.BeginTurn()
		}
		track.Hear(m.Content.text())
	case "toolResult":
		r.worked = at
		track.Result(m.ToolCallID, m.IsError)
	case "assistant":
		r.worked, r.model = at, m.Model
		if m.broke() && m.Usage == (tokens{}) {
			track.Request(m.Model)
		} else {
			track.Respond("", m.Usage.of(m.Model))
		}
		if m.broke() {
			track.FailTurn()
			return
		}
		track.RecoverTurn()
		track.Say(m.Content.text())
		for _, b := range m.Content {
			if b.Type == "toolCall" {
				track.Call(b.ID, b.Name, string(b.Arguments))
			}
		}
	}
}
