package progress

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/record/excerpt"
)

// How much of a long text is shown. The epic keeps all of it.
const (
	lineWidth   = 160
	labelWidth  = 60
	outputLines = 10
	// failureLines is for the output of a command that failed.
	failureLines = 15
)

func (p *Printer) render(e *event.Event) {
	switch e.Kind {
	case event.Note:
		p.note(yellow, e.Text)
	case event.Printed:
		p.printed(e.Text)
	case event.Ended:
		p.ended(e)
	default:
		if p.options.Detail >= Steps {
			p.renderStep(e)
		}
	}
}

func (p *Printer) renderStep(e *event.Event) {
	switch e.Kind {
	case event.Begins:
		p.start(e, e.Agent)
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
		p.start(e, e.Text)
		p.line(cyan, "$", bold, Line(e.Text, lineWidth))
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
	default: // a kind from a later release, in an epic that it wrote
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

// bullet sets what a sub-agent does in from the agent's own lines.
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
		p.running[i].said = e.Text
	}
	p.line(plain, bullet(e), plain, e.Text)
}

// answer shows a turn's answer. Among the lines it usually is there already, as
// the last message.
func (p *Printer) answer(e *event.Event) {
	switch i := p.indexOf(e); {
	case e.Text == "":
	case p.options.Results != nil:
		p.result(e.Text)
	case i < 0 || strings.TrimSpace(p.running[i].said) != strings.TrimSpace(e.Text):
		p.line(plain, "●", plain, e.Text)
	}
}

func (p *Printer) printed(text string) {
	if p.options.Results != nil {
		p.result(text)
		return
	}
	p.write(Clean(text), "\n")
}

func (p *Printer) usage(e *event.Event) {
	if !spent(e.Usage) {
		return
	}
	model := cmp.Or(e.Model, strings.Join(slices.Sorted(maps.Keys(e.Usage.Tokens)), ", "), e.CLI)
	p.line(dim, "✻", dim, Dotted(spending(e.Usage), model, account(e), e.Agent))
}

// account is "" for a CLI's own sign-in.
func account(e *event.Event) string {
	if e.Account == "" {
		return ""
	}
	return e.CLI + "@" + e.Account
}

// spent tells a count from the zeros of a CLI that reports none.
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
	if ending.How == event.HowFailed && ending.Trace != "" {
		p.write(strings.TrimRight(Clean(ending.Trace), "\n"), "\n")
	}
	colour, text := red, string(ending.How)
	if ending.Success {
		colour = green
	}
	if ending.Reason != "" {
		text += " -- " + ending.Reason
	}
	p.note(colour, text)
	total := Elapsed(e.At.Sub(p.began))
	if spent(e.Usage) {
		total = Dotted(total, spending(e.Usage))
	}
	p.note(dim, "total "+total)
}
