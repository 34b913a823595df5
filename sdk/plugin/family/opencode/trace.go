package opencode

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"hmz.local/sdk/plugin"
)

func trace(t *plugin.Trace) error {
	first, err := t.Find(exportName(plugin.SessionPlaceholder, plugin.SessionPlaceholder))
	if err != nil {
		return err
	}
	names, err := fs.Glob(t.Home, path.Dir(first)+"/*.json")
	for _, name := range names {
		whose := ""
		if name != first {
			whose = strings.TrimSuffix(path.Base(name), ".json")
		}
		err = cmp.Or(err, traceExport(t, name, whose))
	}
	return err
}

func traceExport(t *plugin.Trace, name, whose string) error {
	file, err := t.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	e, err := decode(text)
	if err != nil {
		t.Skip()
		return nil //nolint:nilerr // as Follow does with a cut line
	}
	agents := map[string][]message{}
	for _, m := range e.own() {
		id := cmp.Or(m.whose(), whose)
		agents[id] = append(agents[id], m)
	}
	for _, id := range slices.Sorted(maps.Keys(agents)) {
		t.Tell(plugin.Log{Whose: id, Type: agents[id][0].Info.Agent}, func(track *plugin.Track) {
			for _, m := range agents[id] {
				track.SetClock(at(m.Info.Time.Created))
				if m.Info.Role == "user" {
					tracePrompt(track, &m)
				} else {
					traceRequest(track, &m)
				}
			}
		})
	}
	return nil
}

func tracePrompt(track *plugin.Track, m *message) {
	if i := slices.IndexFunc(m.Parts, func(p part) bool { return p.Type == "text" && !p.Synthetic }); i >= 0 {
		track.BeginTurn()
		track.Hear(m.Parts[i].Text)
	}
}

// traceRequest ends the model's span at its first call: a message is complete only once its tools are.
func traceRequest(track *plugin.Track, m *message) {
	track.Request(m.Info.ModelID)
	answered := m.Info.Time.Completed
	for i, p := range m.Parts {
		switch state := &p.State; p.Type {
		case "text":
			track.SetClock(at(p.Time.End))
			track.Say(p.Text)
		case "tool":
			var input bytes.Buffer
			_ = json.Compact(&input, state.Input) // a call that was cut short has none
			track.SetClock(at(state.Time.Start))
			if state.Time.Start > 0 {
				answered = min(answered, state.Time.Start)
			}
			id := m.Info.ID + strconv.Itoa(i) // not the call's own id, since models reuse those
			track.Call(id, p.Tool, input.String())
			if state.Time.End > 0 {
				track.SetClock(at(state.Time.End))
				track.Result(id, state.Status != "completed")
			}
		}
	}
	failed := m.Info.Error.Name != "" || m.Info.Time.Completed == 0
	if used := m.usage(); !failed || used.Output > 0 {
		track.SetClock(at(answered))
		track.Respond("", used)
	}
	track.SetClock(at(m.Info.Time.Completed))
	if failed {
		track.FailTurn()
	} else {
		track.Touch()
	}
}
