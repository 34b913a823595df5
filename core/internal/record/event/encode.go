package event

import (
	"encoding/json"
	"io"
	"maps"
	"slices"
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

// keptBuffer bounds the memory that an Encoder holds between batches.
const keptBuffer = 1 << 20

// An Encoder is a [Sink] that writes JSON lines.
type Encoder struct {
	w      io.Writer
	epic   string
	format Format
	out    jsonBuffer
}

// NewEncoder returns an Encoder that writes the events of the named epic to w.
func NewEncoder(w io.Writer, epic string, format Format) *Encoder {
	return &Encoder{w: w, epic: epic, format: format}
}

// Write writes the batch with at most one call to the underlying writer.
func (enc *Encoder) Write(batch []Event) error {
	enc.out = enc.out[:0]
	for i := range batch {
		if enc.format == Full || batch[i].Kind.public() {
			enc.event(&batch[i])
		}
	}
	if len(enc.out) == 0 {
		return nil
	}
	_, err := enc.w.Write(enc.out)
	if cap(enc.out) > keptBuffer {
		enc.out = nil
	}
	return err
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
	out.text(`,"text":`, e.Text)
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
