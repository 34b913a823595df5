package main

import (
	"strconv"
	"time"

	"hmz.local/plugins/scripted/internal/agent"
	"hmz.local/sdk/plugin"
)

// A record is one line of the conversation's log.
type record agent.Message

func (r record) At() time.Time { return time.UnixMicro(r.Time) }

func trace(t *plugin.Trace) error {
	name, err := t.Find(manifest.Sessions[0])
	if err != nil {
		return err
	}
	return plugin.Follow(t, plugin.Log{Name: name, ForkMark: `{"type":"forked"`}, traceRecord)
}

func traceRecord(track *plugin.Track, r *record) (known bool) {
	switch r.Type {
	case agent.Prompt:
		track.BeginTurn()
		track.Hear(r.Text)
	case agent.Steer:
		track.Hear(r.Text)
	case agent.Said:
		track.Say(r.Text)
	case agent.Called:
		track.Call(strconv.Itoa(r.Call), r.Tool, r.Text)
	case agent.Returned:
		track.Result(strconv.Itoa(r.Call), r.Kind != "")
	case agent.Done, agent.Failed: // this CLI counts by the turn
		track.Respond("", plugin.Usage{Model: agent.Model, Input: r.Input, Output: r.Tokens, Cost: r.Cost})
		track.EndTurn(r.Type == agent.Failed)
	default:
		return false
	}
	return true
}
