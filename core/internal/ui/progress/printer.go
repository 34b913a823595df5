// Package progress turns a run's events into lines for a person, as they
// happen or from an epic. It also holds the formats and the cleaning of text
// that the other commands' output shares.
package progress

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/crc32"
	"hash/maphash"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/record/excerpt"
	"hmz.local/sdk/plugin/heap"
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
	// Details also shows the flow's housekeeping, and its stack after any failure.
	Details bool
	Colour  bool
	// Clock keeps a line at the bottom that counts the time of the running
	// step. It needs a terminal.
	Clock bool
	// Prompted says that the caller shows questions through [Printer.Prompt].
	// Otherwise a question gets a line that says nobody is here to answer.
	Prompted bool
	// Results, if set, gets the agents' answers and the flow's prints, byte for
	// byte. The printer ignores errors in writing to it.
	Results io.Writer
	// OneFile says that Results leads to the printer's own output. The flow's housekeeping
	// prints are then left out, since the lines of the items and the closing board say the same.
	OneFile bool
	// Board, if set, returns the run's whole board as it is now.
	Board func() board.Board
	// OneItem says that the events are those of one item, so the closing board and the run's value are left out.
	OneItem bool
}

// A Printer is an [event.Sink] that writes lines. It is safe for concurrent use.
type Printer struct {
	out     io.Writer
	options Options

	mu        sync.Mutex   // guards all below, and writes to out
	lines     bytes.Buffer // for out
	results   bytes.Buffer // for options.Results; at most one of the two buffers holds text
	began     time.Time    // of the first event
	running   []step       // oldest first
	prompting bool
	clock     *time.Timer // set while the clock is on the screen

	items      items
	label      string // the name of the item whose event is being shown, or ""
	afterBlock bool   // the last line is the empty one that ends a block
}

// A step is a turn or a command that has not ended.
type step struct {
	number int
	label  string
	since  time.Time
	said   digest // of the turn's last message
}

// New returns a printer that writes to out.
func New(out io.Writer, options Options) *Printer {
	return &Printer{out: out, options: options}
}

// Write shows a batch of events. It writes to out once, unless there is much text, or a result must come between two lines.
func (p *Printer) Write(batch []event.Event) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.eraseClock()
	for i := range batch {
		if p.began.IsZero() {
			p.began = batch[i].At
		}
		p.label = p.labelOf(&batch[i])
		p.render(&batch[i])
	}
	p.label = ""
	return p.flush()
}

// Prompt shows a question and leaves the cursor where the reply is typed. The
// clock is hidden until done is called. done writes a newline unless lineEnded
// says that the user typed one.
func (p *Printer) Prompt(question string, options []string) (done func(lineEnded bool)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.eraseClock()
	p.prompting = true
	p.question(question, options)
	p.write(p.paint(bold, "> "))
	_ = p.flush() // if the terminal has gone, the caller's read of the reply fails too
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
	tag := p.tag()
	p.write(tag, p.paint(markTint, mark), " ")
	indent := ""
	for line := range strings.SplitSeq(strings.TrimRight(Clean(text), "\n"), "\n") {
		p.write(indent, p.paint(textTint, line), "\n")
		indent = tag + "  "
	}
}

// tag returns what starts each line of an item, in a colour that the item keeps.
func (p *Printer) tag() string {
	if p.label == "" {
		return ""
	}
	tints := []tint{cyan, magenta, blue}
	return p.paint(tints[crc32.ChecksumIEEE([]byte(p.label))%uint32(len(tints))], "["+p.label+"]") + " "
}

// write queues text that is safe as it is.
func (p *Printer) write(parts ...string) {
	p.flushResults()
	p.afterBlock = false
	for _, part := range parts {
		queue(&p.lines, part, p.out)
	}
}

// longText is the most of one text that is queued at once.
const longText = 256 << 10

// queue adds text to a buffer for out. A long text goes out in parts meanwhile, each with whole characters.
// After an error the rest stays queued, so that the flush meets the error too.
func queue(buffer *bytes.Buffer, text string, out io.Writer) {
	var err error
	for text != "" {
		var part string
		part, text = heap.Cut(text, longText)
		buffer.WriteString(part)
		if buffer.Len() >= longText && err == nil {
			_, err = buffer.WriteTo(out)
		}
	}
}

// A digest stands for a text that is kept only to be compared, and may be very long. Space at its ends does not count.
type digest uint64

var digestSeed = maphash.MakeSeed()

func digestOf(text string) digest { return digest(maphash.String(digestSeed, strings.TrimSpace(text))) }

// result queues an answer or a print. Both streams often lead to one file, so
// earlier lines go out first.
func (p *Printer) result(text string) {
	if p.lines.Len() > 0 {
		_, _ = p.lines.WriteTo(p.out) // after an error the text stays queued, and flush reports the error
	}
	queue(&p.results, text, p.options.Results)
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
	if !p.options.Colour || t == plain {
		return text
	}
	return "\x1b[" + string(t) + "m" + text + "\x1b[0m"
}

// A tint is the parameter of a "select graphic rendition" sequence. Only the
// terminal's own palette is used, so that it suits any theme.
type tint string

const (
	plain   tint = ""
	bold    tint = "1"
	dim     tint = "2"
	red     tint = "31"
	green   tint = "32"
	yellow  tint = "33"
	blue    tint = "34"
	magenta tint = "35"
	cyan    tint = "36"
)

const (
	eraseLine = "\r\x1b[K"
	// Wrapping is off while the clock is drawn, since eraseLine erases only one line.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
)

// drawClock queues the clock's line and sets a timer for its next second.
func (p *Printer) drawClock() {
	if !p.options.Clock || p.prompting || len(p.running) == 0 {
		return
	}
	oldest := p.running[0]
	elapsed := max(time.Since(oldest.since), 0)
	text := Dotted("✻ Working for "+Elapsed(elapsed.Truncate(time.Second)), oldest.label)
	if others := len(p.running) - 1; others > 0 {
		text += fmt.Sprintf(" and %d more", others)
	}
	p.write(wrapOff, p.paint(dim, Dotted(text, Line(p.items.count, labelWidth))), wrapOn)
	p.clock = time.AfterFunc(time.Second-elapsed%time.Second, func() { _ = p.Write(nil) })
}

func (p *Printer) eraseClock() {
	if p.clock != nil {
		p.clock.Stop()
		p.clock = nil
		p.write(eraseLine)
	}
}

// How much of a long text is shown. The epic keeps all of it.
const (
	lineWidth   = 160
	labelWidth  = 60
	outputLines = 10
	scriptLines = 6
	// failureLines is for the output of a command that failed.
	failureLines = 15
)

func (p *Printer) render(e *event.Event) {
	switch {
	case e.Kind == event.Note:
		p.note(yellow, e.Text)
	case e.Kind == event.Printed:
		p.print(e)
	case e.Kind == event.Ended:
		p.ended(e)
	case p.options.Detail >= Steps && !p.hides(e):
		p.renderStep(e)
	}
}

func (p *Printer) hides(e *event.Event) bool {
	return e.Housekeeping && !p.options.Details && p.options.Detail >= Steps
}

// print shows what the flow prints. Where a program may read it, it gets no item's name.
func (p *Printer) print(e *event.Event) {
	p.items.printed = e.Text
	switch {
	case p.hides(e) && (p.options.Results == nil || p.options.OneFile):
	case p.options.Results != nil:
		p.result(e.Text)
	case p.label == "" || p.options.Detail == Notes:
		p.write(Clean(e.Text), "\n")
	default:
		text := Clean(e.Text)
		if name, rest, named := strings.Cut(text, ": "); named && strings.HasPrefix(p.label+" ", name+" ") {
			text = rest
		}
		for line := range strings.SplitSeq(text, "\n") {
			p.write(p.tag(), line, "\n")
		}
	}
}

func (p *Printer) renderStep(e *event.Event) {
	switch e.Kind {
	case event.Begins:
		p.start(e, cmp.Or(p.label, e.Agent))
		p.line(cyan, "●", bold, Dotted(e.Agent+" is working", account(e)))
		p.transcribe("›", e.Text)
	case event.Text:
		p.said(e)
	case event.Reasoning:
		p.transcribe("∴", e.Text)
	case event.Tool, event.Subagent:
		name, arguments, _ := strings.Cut(e.Text, " ")
		p.line(green, bullet(e), plain, Line(name, labelWidth)+"("+Line(arguments, lineWidth)+")")
	case event.SubagentEnds:
		p.line(dim, "●", dim, "finished: "+Line(e.Text, lineWidth))
	case event.Took:
		p.line(dim, "›", dim, e.Text)
	case event.Notice:
		p.line(yellow, "hmz:", plain, e.Text)
	case event.Result:
		p.answer(e)
		p.usage(e)
	case event.Failed:
		p.line(red, "hmz:", plain, e.Text)
		p.usage(e)
	case event.Ends:
		p.finish(e)
		p.line(dim, "✻", dim, Dotted("Worked for "+Seconds(e.Seconds), e.Agent))
	case event.Runs:
		p.start(e, cmp.Or(p.label, script(e.Text, 1)))
		p.line(cyan, "$", bold, script(e.Text, scriptLines))
	case event.Ran:
		p.finish(e)
		p.ran(e)
	case event.Asks:
		p.asked(e)
	case event.Answered:
		if e.By == "" {
			p.transcribe(">", e.Text)
		} else {
			p.line(dim, ">", dim, e.By+": "+e.Text)
		}
	case event.Said:
		p.line(dim, ">", dim, e.By+" to "+e.Agent+": "+e.Text)
	case event.ItemBegins, event.ItemEnds:
		p.work(e)
	default: // a later release of hmz may record other kinds
	}
}

func (p *Printer) start(e *event.Event, label string) {
	p.running = append(p.running, step{number: e.Step, label: Line(label, labelWidth), since: e.At})
}

func (p *Printer) finish(e *event.Event) {
	if i := p.indexOf(e); i >= 0 {
		p.running = slices.Delete(p.running, i, i+1)
	}
}

func (p *Printer) indexOf(e *event.Event) int {
	return slices.IndexFunc(p.running, func(s step) bool { return s.number == e.Step })
}

// bullet returns the mark of an event's line. A sub-agent's is hollow and indented.
func bullet(e *event.Event) string {
	if e.Whose != "" {
		return "  ○"
	}
	return "●"
}

func (p *Printer) transcribe(mark, text string) {
	if p.options.Detail >= Transcript && text != "" {
		p.line(dim, mark, dim, text)
	}
}

func (p *Printer) said(e *event.Event) {
	if i := p.indexOf(e); i >= 0 && e.Whose == "" {
		p.running[i].said = digestOf(e.Text)
	}
	p.line(plain, bullet(e), plain, Outline(e.Text))
}

// answer shows a turn's answer, unless it would repeat the turn's last message on the same stream.
func (p *Printer) answer(e *event.Event) {
	p.items.answered = digestOf(Outline(e.Text))
	switch i := p.indexOf(e); {
	case e.Text == "":
	case p.options.Results != nil:
		p.result(e.Text)
	case i < 0 || p.running[i].said != digestOf(e.Text):
		p.line(plain, "●", plain, Outline(e.Text))
	}
}

func (p *Printer) usage(e *event.Event) {
	if !spent(e.Usage) {
		return
	}
	model := cmp.Or(e.Model, strings.Join(slices.Sorted(maps.Keys(e.Usage.Tokens)), ", "), e.CLI)
	p.line(dim, "✻", dim, Dotted(spending(e.Usage), model, account(e), e.Agent))
}

// account returns CLI@ACCOUNT, or "" for a CLI's own sign-in.
func account(e *event.Event) string {
	if e.Account == "" {
		return ""
	}
	return e.CLI + "@" + e.Account
}

// spent reports whether u holds any usage. A CLI that reports none gives zeros.
func spent(u *event.Usage) bool {
	return u != nil && (u.Input+u.Output+u.CacheRead+u.CacheWrite > 0 || u.Cost != nil && *u.Cost > 0)
}

func (p *Printer) ran(e *event.Event) {
	lines, cut := lastLines(e.Text, outputLines)
	if e.Status != 0 {
		picked := excerpt.Pick(e.Text, excerpt.Budget{Lines: failureLines, Bytes: failureLines * lineWidth})
		lines, cut = lastLines(picked, math.MaxInt)
	}
	if cut {
		p.line(dim, "  │", dim, "…")
	}
	for _, line := range lines {
		// Indentation carries meaning in a compiler's output.
		body := strings.TrimLeft(line, " \t")
		indent := line[:min(len(line)-len(body), labelWidth)]
		p.line(dim, "  │", dim, indent+Line(body, lineWidth))
	}
	colour := dim
	if e.Status != 0 {
		colour = red
	}
	outcome := cmp.Or(string(e.Failure), fmt.Sprint("status ", e.Status))
	p.line(colour, "✻", colour, Dotted("Ran for "+Seconds(e.Seconds), outcome))
}

func (p *Printer) asked(e *event.Event) {
	switch {
	case p.options.Detail >= Transcript:
		p.question(e.Text, e.Options)
	case !p.options.Prompted:
		p.line(dim, "?", dim, Dotted(e.Text, "nobody is here to answer"))
	}
}

func (p *Printer) question(text string, options []string) {
	if text != "" {
		p.line(yellow, "?", bold, text)
	}
	for i, option := range options {
		p.line(yellow, fmt.Sprintf("  %d.", i+1), plain, option)
	}
}

func (p *Printer) note(colour tint, text string) {
	p.line(colour, p.options.Name+":", plain, text)
}

func (p *Printer) ended(e *event.Event) {
	p.running = nil
	ending := e.Ending
	if ending == nil {
		return
	}
	if p.options.Detail >= Steps && !p.options.OneItem {
		p.outcome(e)
	}
	if p.showsTrace(ending) {
		p.write(strings.TrimRight(Clean(ending.Trace), "\n"), "\n")
	}
	colour := red
	if ending.Success {
		colour = green
	}
	text := string(ending.How)
	if ending.Reason != "" {
		text += " -- " + ending.Reason
	}
	p.note(colour, text)
	total := Seconds(cmp.Or(e.Seconds, e.At.Sub(p.began).Seconds()))
	if spent(e.Usage) {
		total = Dotted(total, spending(e.Usage))
	}
	p.note(dim, "total "+total)
}
