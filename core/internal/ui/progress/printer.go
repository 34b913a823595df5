// Package progress turns a run's events into lines for a person, as they
// happen or from an epic. It also holds the formats and the cleaning of text
// that the other commands' output shares.
package progress

import (
	"bytes"
	"io"
	"strings"
	"sync"
	"time"

	"hmz.local/core/internal/record/event"
)

// A Detail says how much of a run to show.
type Detail int

// The levels of detail.
const (
	Notes      Detail = iota // only the flow's prints and hmz's own notes
	Steps                    // also what agents and commands do
	Transcript               // also prompts, reasoning and people's replies
)

// Options set up a [Printer].
type Options struct {
	Name   string // starts hmz's own notes, as in "hmz exec: …"
	Detail Detail
	Colour bool
	// Clock keeps a line at the bottom that counts the time of the running
	// step. It needs a terminal.
	Clock bool
	// Prompted says that questions are shown through [Printer.Prompt], so that
	// their events need no line. Otherwise nobody is there to answer.
	Prompted bool
	// Results, if set, takes answers and prints in place of the printer's own
	// stream, byte for byte. Its errors are the caller's to watch.
	Results io.Writer
}

// A Printer is an [event.Sink] that writes lines. It is safe for concurrent use.
type Printer struct {
	out     io.Writer
	options Options

	mu        sync.Mutex   // guards all below, and writes to out
	lines     bytes.Buffer // for out
	results   bytes.Buffer // for options.Results; empty unless lines is
	began     time.Time    // of the first event
	running   []step       // oldest first
	prompting bool
	clock     *time.Timer // set while the clock is on the screen
}

// A step is a turn or a command that has not ended.
type step struct {
	number int
	label  string
	since  time.Time
	said   string // the turn's last message
}

// New returns a printer that writes to out.
func New(out io.Writer, options Options) *Printer {
	return &Printer{out: out, options: options}
}

// Write shows a batch in one write, unless results fall between its lines.
func (p *Printer) Write(batch []event.Event) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.eraseClock()
	for i := range batch {
		if p.began.IsZero() {
			p.began = batch[i].At
		}
		p.render(&batch[i])
	}
	return p.flush()
}

// Prompt shows a question and leaves the cursor where the reply is typed. The
// clock stays away until done is called, which ends the line if the person's
// own newline has not.
func (p *Printer) Prompt(question string, options []string) (done func(lineEnded bool)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.eraseClock()
	p.prompting = true
	p.question(question, options)
	p.write(p.paint(bold, "> "))
	_ = p.flush() // a lost terminal also ends the read of the reply
	return func(lineEnded bool) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.prompting = false
		if !lineEnded {
			p.write("\n")
		}
		_ = p.flush()
	}
}

// line queues text, cleaned, after a mark. Later lines are indented under it,
// so that none can pass for a line of hmz's own.
func (p *Printer) line(markTint tint, mark string, textTint tint, text string) {
	text = strings.ReplaceAll(strings.TrimRight(Clean(text), "\n"), "\n", "\n  ")
	p.write(p.paint(markTint, mark), " ", p.paint(textTint, text), "\n")
}

// write queues text that is safe as it is.
func (p *Printer) write(parts ...string) {
	p.flushResults()
	for _, part := range parts {
		p.lines.WriteString(part)
	}
}

// result queues an answer or a print. Both streams often lead to one file, so
// earlier lines go out first.
func (p *Printer) result(text string) {
	if p.lines.Len() > 0 {
		_, _ = p.lines.WriteTo(p.out) // what fails stays, and flush reports it
	}
	p.results.WriteString(text)
	p.results.WriteByte('\n')
}

func (p *Printer) flushResults() {
	if p.results.Len() > 0 {
		_, _ = p.results.WriteTo(p.options.Results)
		p.results.Reset()
	}
}

func (p *Printer) flush() error {
	p.flushResults()
	p.drawClock()
	_, err := p.lines.WriteTo(p.out)
	p.lines.Reset()
	return err
}

func (p *Printer) paint(t tint, text string) string {
	if !p.options.Colour {
		return text
	}
	return t.paint(text)
}
