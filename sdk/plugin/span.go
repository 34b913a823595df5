package plugin

import "time"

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
