package plugin

import (
	"cmp"
	"strings"
	"time"
)

// A Track makes spans of what one agent did. [Follow] sets its clock to the time of each line.
type Track struct {
	trace *Trace
	log   Log

	now    time.Time
	active time.Time // when the agent last did something
	fed    time.Time // when the model last got something to answer

	turn       *Span
	request    *Span // not yet answered
	response   *Span // which later lines may add to
	responseID string
	calls      []*Span          // in the order made, from the oldest that has no result
	open       map[string]*Span // the calls with no result, by id
}

func (t *Trace) newTrack(log Log) *Track { return &Track{trace: t, log: log, open: map[string]*Span{}} }

// SetClock sets the time of what follows, for a line that tells of several moments.
// A time that is not after 1970 changes nothing.
func (t *Track) SetClock(at time.Time) {
	if at.Unix() > 0 && at.Year() < 10000 {
		t.now = at
	}
}

// Touch makes the open turn last at least until now.
func (t *Track) Touch() { t.active = t.now }

// BeginTurn starts a turn. If one is open, that ends with the last thing done in it.
func (t *Track) BeginTurn() {
	t.closeTurn()
	t.turn = t.begin(SpanTurn, "turn", "")
	t.fed = t.now
	if t.log.Whose != "" {
		t.turn.Kind, t.turn.Name = SpanSubagent, clip(cmp.Or(t.log.Type, "subagent"))
	}
}

// FailTurn marks the open turn as failed or interrupted.
func (t *Track) FailTurn() {
	if t.turn != nil {
		t.turn.Failed = true
		t.active = t.now
	}
}

// RecoverTurn takes back FailTurn, for a log that tells of a retry only by going on.
func (t *Track) RecoverTurn() {
	if t.turn != nil {
		t.turn.Failed = false
	}
}

// EndTurn ends the open turn.
func (t *Track) EndTurn(failed bool) {
	t.active = t.now
	if failed {
		t.FailTurn()
	}
	t.closeTurn()
}

// Hear takes the user's words. A turn's first are its prompt, and others a message.
func (t *Track) Hear(text string) {
	if t.turn != nil && t.turn.Text == "" {
		t.turn.Text = clip(text)
		t.active, t.fed = t.now, t.now
	} else if text != "" {
		t.emit(t.begin(SpanMessage, "user", text), t.now)
	}
}

// Say takes a whole message of the agent's.
func (t *Track) Say(text string) {
	if text != "" {
		t.emit(t.begin(SpanMessage, "assistant", text), t.now)
	}
}

// Request starts a model call. For a log that does not tell, a call starts at the
// last prompt, tool result or response.
func (t *Track) Request(model string) {
	t.request = &Span{Kind: SpanLLM, Name: clip(model), Start: t.now}
}

// Respond ends a model call. If id is not "" and is that of the response before, this is
// another line of it, whose usage replaces the earlier. An empty Model is the request's.
func (t *Track) Respond(id string, usage Usage) {
	if id == "" || id != t.responseID || t.response == nil {
		t.flushResponse()
		t.response = cmp.Or(t.request, &Span{Kind: SpanLLM, Start: cmp.Or(t.fed, t.now)})
		t.request = nil
		t.responseID = id
	}
	usage.Model = cmp.Or(clip(usage.Model), t.response.Name)
	t.response.Name, t.response.End = usage.Model, t.now
	if usage != (Usage{Model: usage.Model}) {
		t.response.Usage = &usage
	}
	t.active, t.fed = t.now, t.now
}

// Call starts a tool call.
func (t *Track) Call(id, tool, input string) {
	call := t.begin(SpanTool, tool, input)
	t.calls = append(t.calls, call)
	t.open[id] = call
}

// Result ends the tool call with that id, if there is one.
func (t *Track) Result(id string, failed bool) {
	call := t.open[id]
	if call == nil {
		return
	}
	delete(t.open, id)
	call.End = t.now
	call.Failed = failed
	t.active, t.fed = t.now, t.now
	for ; len(t.calls) > 0 && !t.calls[0].End.IsZero(); t.calls = t.calls[1:] {
		t.emit(t.calls[0], t.calls[0].End)
	}
}

func (t *Track) begin(kind SpanKind, name, text string) *Span {
	t.active = t.now
	return &Span{Kind: kind, Name: clip(name), Text: clip(text), Start: t.now}
}

func (t *Track) flushResponse() {
	if t.response != nil {
		t.emit(t.response, t.response.End)
		t.response = nil
	}
}

func (t *Track) closeTurn() {
	t.flushResponse()
	for _, call := range t.calls {
		call.Failed = call.Failed || call.End.IsZero()
		t.emit(call, cmp.Or(call.End, t.active))
	}
	if t.turn != nil {
		if t.turn.Failed && t.request != nil {
			t.request.Failed = true
			t.emit(t.request, t.active)
		}
		t.emit(t.turn, t.active)
	}
	if len(t.open) > 0 { // not clear, which would cost its greatest size at every turn
		t.open = map[string]*Span{}
	}
	t.turn, t.request, t.calls, t.fed = nil, nil, nil, time.Time{}
}

func (t *Track) emit(span *Span, end time.Time) {
	if span.Start.IsZero() { // no line so far had a time
		t.trace.skipped++
		return
	}
	span.Whose, span.End = t.log.Whose, end
	if end.Before(span.Start) {
		span.End = span.Start
	}
	t.trace.emit(*span)
}

// clip cuts text to MaxSpanText bytes of whole characters. It copies the part that it keeps, so that a long text can be freed.
func clip(text string) string {
	if len(text) > MaxSpanText {
		text = strings.Clone(text[:MaxSpanText])
	}
	return strings.ToValidUTF8(text, "")
}
