package plugin

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"time"

	"hmz.local/sdk/plugin/failure"
)

// A SpanKind says what a [Span] measures.
type SpanKind string

// The kinds of span, with what Name and Text hold. A host ignores any that it does not know.
const (
	SpanTurn     SpanKind = "turn"     // "turn"; the prompt
	SpanLLM      SpanKind = "llm"      // the model; nothing
	SpanTool     SpanKind = "tool"     // the tool; its input
	SpanMessage  SpanKind = "message"  // "assistant", or "user" for words within a turn; the message
	SpanSubagent SpanKind = "subagent" // one turn of a sub-agent: its type, or "subagent"; its prompt
)

// MaxSpanText is how many bytes of a span's Name and Text are kept.
const MaxSpanText = 4096

// A Span is a stretch of one conversation, as the CLI's logs tell it. Spans come
// in no set order, except that one agent's tool calls come in the order made.
type Span struct {
	Kind       SpanKind
	Name       string
	Start, End time.Time // End is never before Start; a message has no length
	Whose      string    // the id of the sub-agent that it belongs to or, for [SpanSubagent], stands for
	Text       string
	Usage      *Usage // of a model call, if the log has it
	Failed     bool   // also for a tool call that has no result
}

// A Tracer turns the logs of the conversation trace.ID into spans. It leaves out
// the history that a fork copied, and reports each model call once.
type Tracer func(trace *Trace) error

// WithTracer gives the adapter the capability [CanTrace].
func WithTracer(tracer Tracer) Option { return func(s *server) { s.tracer = tracer } }

// A Trace is one run of a [Tracer], which finds its logs and calls [Follow] on each.
type Trace struct {
	Home fs.FS // laid out like the CLI's home
	ID   string

	emit    func(Span)
	skipped int
}

// Run traces the conversation id, and returns how many lines were cut or unknown.
func (tracer Tracer) Run(home fs.FS, id string, each func(Span)) (skipped int, err error) {
	trace := &Trace{Home: home, ID: id, emit: each}
	err = tracer(trace)
	return trace.skipped, err
}

// Find returns the first path that matches pattern, in which "{id}" stands for
// the conversation's id. With none, the failure's kind is failure.NotFound.
func (t *Trace) Find(pattern string) (string, error) {
	for _, filled := range SessionPatterns([]string{pattern}, t.ID) {
		if names, _ := fs.Glob(t.Home, filled); len(names) > 0 {
			return names[0], nil
		}
	}
	return "", failure.New(failure.NotFound, "no file matches %s for the conversation %q", pattern, t.ID)
}

// Open opens a file under Home. It refuses a pipe or a device, which might never end.
func (t *Trace) Open(name string) (fs.File, error) {
	if info, err := fs.Stat(t.Home, name); err == nil && !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "open", Path: name, Err: errors.New("not a regular file")}
	}
	return t.Home.Open(name)
}

// A Log is one agent's file of JSON lines.
type Log struct {
	Name string // under [Trace.Home]
	// Whose and Type are the id and the type of a sub-agent. Each of its turns is a [SpanSubagent].
	Whose, Type string
	// ForkMark, unless "", is how the line starts that a fork puts after the history
	// that it copied. Only what follows the last such line is read.
	ForkMark string
}

// A Record is one line of a [Log].
type Record interface {
	// At returns the line's time. One that is not after 1970 means that it has none.
	At() time.Time
}

// Follow decodes each line of log into a new R, and has read tell the [Track] what
// happened there. A field of another shape than R's stays empty. A line is skipped
// and counted if it is not JSON, is longer than [MaxLine], or read does not know it.
func Follow[R Record](trace *Trace, log Log, read func(track *Track, record *R) (known bool)) error {
	history, err := trace.historyLines(log)
	if err != nil {
		return err
	}
	track := trace.newTrack(log)
	defer track.closeTurn()
	return trace.eachLine(log.Name, func(line []byte) {
		history--
		if history >= 0 {
			return
		}
		record := new(R)
		if !DecodeJSON(line, record) {
			trace.skipped++
			return
		}
		track.SetClock((*record).At())
		if !read(track, record) {
			trace.skipped++
		}
	})
}

// Tell is [Follow] for a log that is not JSON lines: tell reads it by itself, and sets the track's clock.
func (t *Trace) Tell(log Log, tell func(track *Track)) {
	track := t.newTrack(log)
	defer track.closeTurn()
	tell(track)
}

// Skip counts something that the tracer could not read.
func (t *Trace) Skip() { t.skipped++ }

func (t *Trace) historyLines(log Log) (history int, err error) {
	if log.ForkMark == "" {
		return 0, nil
	}
	lines, mark := 0, []byte(log.ForkMark)
	err = t.eachLine(log.Name, func(line []byte) {
		lines++
		if bytes.HasPrefix(line, mark) {
			history = lines
		}
	})
	return history, err
}

// eachLine calls each for every line of a file, with nil for a line that is too long.
func (t *Trace) eachLine(name string, each func(line []byte)) error {
	file, err := t.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := Lines(file)
	for cut, more := false, true; more; {
		more = false
		for line, err := range lines {
			switch {
			case failure.KindOf(err) == failure.Limit:
				if !cut {
					each(nil)
				}
				cut, more = true, true
			case err != nil:
				return err
			case cut && !json.Valid(line): // the remainder of the overlong line
				cut = false
			default:
				cut = false
				each(line)
			}
		}
	}
	return nil
}
