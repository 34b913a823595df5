package event

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"hmz.local/sdk/plugin/heap"
)

// A Format is a way to write events as JSON, one object a line.
type Format int

const (
	// Public is the stream of `hmz exec --json`: a turn's kinds and Ended.
	Public Format = iota
	// Full is events.jsonl: every kind, with keys added to Public's so that
	// [Read] can give back every field.
	Full
)

const (
	// keptBuffer bounds the memory that an Encoder holds between batches.
	keptBuffer = 1 << 20
	// longText is the most of an event's text that is encoded at once.
	longText = 256 << 10
)

// An Encoder is a [Sink] that writes JSON lines.
type Encoder struct {
	w      io.Writer
	epic   string
	format Format
	out    jsonBuffer
	err    error // the first failure to write the present batch
}

// NewEncoder returns an Encoder that writes the events of the named epic to w.
func NewEncoder(w io.Writer, epic string, format Format) *Encoder {
	return &Encoder{w: w, epic: epic, format: format}
}

// Write writes the batch with one call to the underlying writer. Only a long text takes more, each with whole characters.
func (enc *Encoder) Write(batch []Event) error {
	enc.err = nil
	for i := range batch {
		if enc.format == Full || batch[i].Kind.public() {
			enc.event(&batch[i])
		}
	}
	enc.flush()
	if cap(enc.out) > keptBuffer {
		enc.out = nil
	}
	return enc.err
}

func (enc *Encoder) flush() {
	if len(enc.out) > 0 && enc.err == nil {
		_, enc.err = enc.w.Write(enc.out)
	}
	enc.out = enc.out[:0]
}

// mainText writes an event's text, of which it never holds a whole copy.
func (enc *Encoder) mainText(text string) {
	enc.out.raw(`,"text":"`)
	for len(text) > longText {
		var part string
		part, text = heap.Cut(text, longText)
		enc.out.escaped(part)
		enc.flush()
	}
	enc.out.escaped(text)
	enc.out.raw(`"`)
}

func (k Kind) public() bool {
	switch k {
	case Begins, Text, Reasoning, Tool, Subagent, SubagentEnds, Asks, Took, Notice, Result, Failed, Ends, Ended:
		return true
	default:
		return false
	}
}

func (enc *Encoder) event(e *Event) {
	out := &enc.out
	out.time(`{"at":`, e.At)
	out.text(`,"agent":`, e.Agent)
	out.text(`,"cli":`, e.CLI)
	out.text(`,"model":`, e.Model)
	out.text(`,"session":`, e.Session)
	out.text(`,"kind":`, string(e.Kind))
	enc.mainText(e.Text)
	out.text(`,"whose":`, e.Whose)
	if e.Usage != nil && (enc.format == Full || e.Kind == Result || e.Kind == Failed || e.Kind == Ended) {
		out.usage(e.Usage)
	} else {
		out.raw(`,"tokens":{},"spent":{},"cost":null`)
	}
	out.text(`,"epic":`, enc.epic)
	if end := e.Ending; end != nil {
		out.text(`,"how":`, string(end.How))
		out.text(`,"reason":`, end.Reason)
		out.value(`,"value":`, end.Value)
		out.textIfSet(`,"error":`, string(end.Kind))
		out.textIfSet(`,"branch":`, end.Branch)
		out.textIfSet(`,"pull_request":`, end.PullRequest)
	}
	out.textIfSet(`,"item":`, e.Item)
	if e.Housekeeping {
		out.raw(`,"housekeeping":true`)
	}
	if enc.format == Full {
		out.fullKeys(e)
	}
	out.raw("}\n")
}

func (b *jsonBuffer) usage(u *Usage) {
	b.raw(`,"tokens":{`)
	separator := ""
	for _, model := range slices.Sorted(maps.Keys(u.Tokens)) {
		b.text(separator, model)
		b.integer(":", u.Tokens[model])
		separator = ","
	}
	b.integer(`},"spent":{"input":`, u.Input)
	b.integer(`,"output":`, u.Output)
	b.integerIfSet(`,"cache_read":`, u.CacheRead)
	b.integerIfSet(`,"cache_write":`, u.CacheWrite)
	b.integerIfSet(`,"reasoning":`, u.Reasoning)
	if u.Cost != nil {
		b.float(`},"cost":`, *u.Cost)
	} else {
		b.raw(`},"cost":null`)
	}
	if len(u.Shares) > 0 {
		shares, _ := json.Marshal(u.Shares) // every cost is finite
		b.value(`,"shares":`, shares)
	}
}

// fullKeys writes the fields that Public leaves out, where they are set.
func (b *jsonBuffer) fullKeys(e *Event) {
	b.integerIfSet(`,"step":`, int64(e.Step))
	b.textIfSet(`,"account":`, e.Account)
	b.textIfSet(`,"failure":`, string(e.Failure))
	b.integerIfSet(`,"status":`, int64(e.Status))
	b.textIfSet(`,"question":`, e.Question)
	b.textIfSet(`,"by":`, e.By)
	if len(e.Options) > 0 {
		b.text(`,"options":[`, e.Options[0])
		for _, option := range e.Options[1:] {
			b.text(",", option)
		}
		b.raw("]")
	}
	if e.Work != nil {
		work, _ := json.Marshal(e.Work) // its cost is finite
		b.value(`,"work":`, work)
	}
	if e.Seconds != 0 {
		b.float(`,"seconds":`, e.Seconds)
	}
	if e.Ending != nil {
		b.textIfSet(`,"trace":`, e.Ending.Trace)
		if e.Ending.Success {
			b.raw(`,"success":true`)
		}
		if e.Ending.Halted {
			b.raw(`,"halted":true`)
		}
	}
}

// A jsonBuffer appends JSON values, each after a literal prefix. Events do not
// go through encoding/json because its pooled buffer, once grown by one huge
// event, stays that large for as long as events keep coming.
type jsonBuffer []byte

func (b *jsonBuffer) raw(text string) { *b = append(*b, text...) }

func (b *jsonBuffer) integer(prefix string, n int64) {
	*b = strconv.AppendInt(append(*b, prefix...), n, 10)
}

func (b *jsonBuffer) integerIfSet(prefix string, n int64) {
	if n != 0 {
		b.integer(prefix, n)
	}
}

func (b *jsonBuffer) float(prefix string, f float64) {
	b.raw(prefix)
	if math.IsNaN(f) || math.IsInf(f, 0) {
		b.raw("null")
		return
	}
	*b = strconv.AppendFloat(*b, f, 'f', -1, 64)
}

// time writes Unix seconds with nine decimals, which is more than a float64
// holds. The zero time, like any before 1970, is 0.
func (b *jsonBuffer) time(prefix string, t time.Time) {
	if t.Unix() < 0 {
		t = time.Unix(0, 0)
	}
	b.integer(prefix, t.Unix())
	point := len(*b)
	b.integer("", 1e9+int64(t.Nanosecond())) // the leading 1 keeps the zeros
	(*b)[point] = '.'
}

// value writes raw on one line, or null if it is not JSON.
func (b *jsonBuffer) value(prefix string, raw json.RawMessage) {
	out := bytes.NewBuffer(append(*b, prefix...))
	if json.Compact(out, raw) != nil {
		out.WriteString("null")
	}
	*b = out.Bytes()
}

func (b *jsonBuffer) textIfSet(prefix, text string) {
	if text != "" {
		b.text(prefix, text)
	}
}

func (b *jsonBuffer) text(prefix, text string) {
	*b = append(append(*b, prefix...), '"')
	b.escaped(text)
	*b = append(*b, '"')
}

// escaped writes the inside of a string. Invalid UTF-8 becomes U+FFFD. Beyond what JSON asks,
// it escapes what a terminal would obey or a reader take for a line end.
func (b *jsonBuffer) escaped(text string) {
	out := *b
	done := 0
	for i := 0; i < len(text); {
		if c := text[i]; ' ' <= c && c < 0x7f && c != '"' && c != '\\' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		if r < 0xa0 || r == '\u2028' || r == '\u2029' || r == utf8.RuneError {
			out = appendEscape(append(out, text[done:i]...), r)
			done = i + size
		}
		i += size
	}
	out = append(out, text[done:]...)
	*b = out
}

func appendEscape(out []byte, r rune) []byte {
	const hex = "0123456789abcdef"
	switch r {
	case '"':
		return append(out, `\"`...)
	case '\\':
		return append(out, `\\`...)
	case '\n':
		return append(out, `\n`...)
	case '\t':
		return append(out, `\t`...)
	}
	return append(out, '\\', 'u', hex[r>>12&15], hex[r>>8&15], hex[r>>4&15], hex[r&15])
}
