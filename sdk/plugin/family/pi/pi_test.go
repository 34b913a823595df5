package pi

import (
	"bytes"
	"context"
	"encoding/base64"
	"os"
	"strings"
	"testing"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/plugintest"
)

// testdata/home has the shapes that the real CLIs write, cut down: a fork's copied
// history, a retry, a steer, a turn that fails, an unknown line and a cut one.
const tracedID = "the-fork"

func TestTrace(t *testing.T) {
	plugintest.WantTrace(t, Trace, os.DirFS("testdata/home"), tracedID, `
0-6 turn turn go
1-2 llm m 10+3>5
2-4 tool bash {"command":"echo"} FAILED
2-2 message assistant first
4-6 llm m 1+0>2
5-5 message user also
6-6 message assistant last
10-11 turn turn again FAILED
11-11 llm m FAILED`, 2)
}

func FuzzTrace(f *testing.F) {
	plugintest.FuzzTracer(f, Trace, os.DirFS("testdata/home"), tracedID, "sessions/hmz/1_the-fork.jsonl")
}

// A listener is a host and a process that only take what they are given.
type listener struct {
	plugin.Host
	plugin.Process
	events []string
}

func (l *listener) Emit(e plugin.Event)          { l.events = append(l.events, string(e.Kind)+" "+e.Text) }
func (*listener) Quota(plugin.Quota)             {}
func (*listener) Spend(...plugin.Usage)          {}
func (*listener) Write(data []byte) (int, error) { return len(data), nil }

// play gives lines to a turn that has been sent the steers.
func play(lines []byte, steers ...string) (*turn, []string) {
	t, l := &turn{unheard: steers}, &listener{}
	t.ended, t.end = context.WithCancel(context.Background())
	t.begun, t.begin = context.WithCancel(t.ended)
	s := &session{cli: CLI{Name: "cli", Settled: "agent_end"}, host: l, process: l, turn: t}
	for line := range bytes.Lines(lines) {
		_ = s.receive(line) // it fails only past 256 MiB
	}
	return t, l.events
}

const (
	start  = `{"type":"agent_start"}` + "\n"
	heard  = `{"type":"message_end","message":{"role":"user","content":"words"}}` + "\n"
	answer = `{"type":"message_end","message":{"role":"assistant","content":[{"type":"text","text":"hi"}]}}` + "\n"
	broke  = `{"type":"message_end","message":{"role":"assistant","stopReason":"error","errorMessage":"Some API error (429): no"}}` + "\n"
	retry  = `{"type":"auto_retry_start","attempt":1,"maxAttempts":3,"delayMs":1500.5,"errorMessage":"429"}` + "\n"
	pause  = `{"type":"agent_end","isTerminal":false}` + "\n"
	end    = `{"type":"agent_end"}` + "\n"
)

func chunks(line string) string {
	encode := func(piece string) string { return base64.StdEncoding.EncodeToString([]byte(piece)) }
	return `{"type":"rpc_chunk","index":0,"count":2,"data":"` + encode(line[:9]) + "\"}\n" +
		`{"type":"rpc_chunk","index":1,"count":2,"data":"` + encode(line[9:]) + "\"}\n"
}

func TestCourse(t *testing.T) {
	for name, c := range map[string]struct {
		lines  string
		steers []string
		ended  bool
		kind   failure.Kind
		events string
	}{
		"an earlier run's end": {lines: end},
		"a retry":              {lines: start + broke + retry + pause + start + answer + end, ended: true, events: "notice retry 1 of 3 in 1.5s: 429|text hi"},
		"a failure":            {lines: start + broke + end, steers: []string{"late"}, ended: true, kind: failure.Throttled},
		"a steer on its way":   {lines: start + heard + end, steers: []string{"late"}},
		"a steer's own run":    {lines: start + heard + end + start + heard + end, steers: []string{"late"}, ended: true, events: "took late"},
		"a record in pieces":   {lines: start + chunks(answer) + end, ended: true, events: "text hi"},
		"a late refusal":       {lines: `{"type":"response","command":"prompt","error":"No API key found"}`, ended: true, kind: failure.Refused},
	} {
		turn, events := play([]byte(c.lines), c.steers...)
		if ended := turn.ended.Err() != nil; ended != c.ended || failure.KindOf(turn.err) != c.kind || strings.Join(events, "|") != c.events {
			t.Errorf("%s: ended %t, with the error %v and the events %q", name, ended, turn.err, events)
		}
	}
}

func FuzzReceive(f *testing.F) {
	f.Add([]byte(start + heard + broke + retry + pause + heard + chunks(answer) + end))
	f.Add([]byte(`{"type":"subagent_event","payload":{"event":null},"message":{"content":null}}`))
	f.Fuzz(func(t *testing.T, lines []byte) {
		if turn, _ := play(lines, "steer"); turn.ended.Err() != nil && turn.err == nil && len(turn.unheard) > 0 {
			t.Error("the turn ended well with a steer unheard")
		}
	})
}
