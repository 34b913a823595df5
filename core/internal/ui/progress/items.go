package progress

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin/failure"
)

// A phaseSet tells the names on a board that are those of phases.
type phaseSet map[string]bool

// label returns an item's name without the phases in it. That is "" for a phase of the run itself.
func (phases phaseSet) label(name string) string {
	if len(phases) == 0 {
		return name
	}
	var kept []string
	end := 0
	for title := range strings.SplitSeq(name, board.Separator) {
		end += len(title)
		if !phases[name[:end]] {
			kept = append(kept, title)
		}
		end += len(board.Separator)
	}
	return strings.Join(kept, board.Separator)
}

// items is what a printer remembers of the run's items of work.
type items struct {
	phases   phaseSet          // nil until an event has named an item
	told     map[string]string // for each item that has begun, the words that told of its last end
	count    string            // such as "7 of 20, about 4m left"
	failure  string            // why the last item or phase to fail did so
	answered digest            // of the last answer, as an outline
	printed  string            // the last print
}

// labelOf returns the name that the lines of an event carry, or "".
func (p *Printer) labelOf(e *event.Event) string {
	if e.Item == "" {
		return ""
	}
	if p.items.phases == nil {
		p.items.phases = phaseSet{}
		p.items.told = map[string]string{}
		for _, item := range p.board().Items { // the events may begin in the middle of the run
			p.items.phases[item.Name] = item.Phase
		}
	}
	if e.Work != nil && e.Work.Phase {
		p.items.phases[e.Item] = true
	}
	return Line(p.items.phases.label(e.Item), lineWidth)
}

func (p *Printer) board() board.Board {
	if p.options.Board == nil {
		return board.Board{}
	}
	return p.options.Board()
}

// work tells of an item's beginning or end.
func (p *Printer) work(e *event.Event) {
	switch {
	case e.Work == nil || e.Item == "":
	case e.Kind == event.ItemEnds:
		p.itemEnds(e)
	case e.Work.Phase:
		p.phaseBegins(e)
	default:
		p.itemBegins(e)
	}
}

// itemBegins tells only of an item's first beginning, since a flow may go back to it many times.
func (p *Printer) itemBegins(e *event.Event) {
	p.items.count = cmp.Or(e.Work.Count, p.items.count)
	if _, begun := p.items.told[e.Item]; !begun {
		p.items.told[e.Item] = ""
		p.line(cyan, "▸", dim, Dotted("started", p.items.count))
	}
}

func (p *Printer) phaseBegins(e *event.Event) {
	title := e.Item[strings.LastIndex(board.Separator+e.Item, board.Separator):]
	if !strings.HasPrefix(p.items.printed, title) { // a flow may announce the phase itself
		p.line(cyan, "▸", bold, title)
	}
}

func (p *Printer) itemEnds(e *event.Event) {
	state := board.State(e.Work.State)
	if state == board.Failed {
		p.items.failure = e.Text
	}
	words := strings.TrimSuffix(string(state)+": "+e.Text, ": ")
	if state == board.Queued {
		words = cmp.Or(e.Text, words)
	}
	if e.Work.Phase || words == p.items.told[e.Item] {
		return
	}
	p.items.told[e.Item] = words
	count := ""
	if e.Work.Count != "" && e.Work.Count != p.items.count {
		count = e.Work.Count
		p.items.count = count
	}
	colour, mark := yellow, "■"
	switch state {
	case board.Done:
		colour, mark = green, "✓"
	case board.Failed:
		colour, mark = red, "✗"
	default:
	}
	p.line(colour, mark, colour, Dotted(words, Seconds(e.Seconds), costOf(e.Work.Cost), e.Work.Changes, count))
}

// showsTrace reports whether the flow's stack would help. It does not if the work, and not the flow's code, is at fault.
func (p *Printer) showsTrace(ending *event.Ending) bool {
	if ending.How != event.HowFailed || ending.Trace == "" {
		return false
	}
	ofItem := p.items.failure != "" && Line(p.items.failure, labelWidth) == Line(ending.Reason, labelWidth)
	return p.options.Details || !ofItem || ending.Kind == failure.Script
}

// outcome shows the closing board and the run's value.
func (p *Printer) outcome(e *event.Event) {
	const largestValue = 1 << 20
	whole := p.board()
	ending := *e.Ending
	if len(ending.Value) > largestValue {
		defer p.block("The value is over 1 MiB; `hmz epic show` has it.")
		ending.Value = nil
	}
	if table := Joined(ending.Value, whole, e.At); table != "" {
		p.block(table + whole.Count.Progress())
		return
	}
	if whole.Count.Total > 0 {
		p.block(Board(shortened(withoutPhases(whole)), e.At) + whole.Count.Progress())
	}
	if p.isNews(&ending) {
		p.block(Value(ending.Value))
	}
}

// shortened keeps of a large board only the items that have failed or won.
func shortened(b board.Board) board.Board {
	total := len(b.Items)
	if total > BoardItems {
		b.Items = slices.DeleteFunc(b.Items, func(item board.Item) bool { return item.State != board.Failed && !item.Winner })
		b.Items = b.Items[:min(len(b.Items), BoardItems)]
		b.More += total - len(b.Items)
	}
	return b
}

// isNews reports whether a run's value says anything that the last answer and the last print have not.
// The text that a flow gives to fail() is for a program that calls it.
func (p *Printer) isNews(ending *event.Ending) bool {
	var text string
	if json.Unmarshal(ending.Value, &text) != nil {
		text = string(ending.Value)
	} else if ending.How != event.HowDone {
		return false
	}
	shown := digestOf(Outline(text))
	return shown != p.items.answered && shown != digestOf(Outline(p.items.printed))
}

// block queues clean text that stands apart. It is indented, so that no line can pass for one of hmz's own.
func (p *Printer) block(text string) {
	const most = 2500
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	if text == "" {
		return
	}
	if len(lines) > most {
		lines = append(lines[:most], fmt.Sprintf("and %d more lines; `hmz epic show` has them", len(lines)-most))
	}
	if !p.afterBlock {
		p.write("\n")
	}
	for _, line := range lines {
		p.write(strings.TrimRight("  "+line, " "), "\n")
	}
	p.write("\n")
	p.afterBlock = true
}
