package tui

import (
	"fmt"
	"slices"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/markup"
	"hmz.local/core/internal/ui/tui/styled"
)

// fewMissing is the most uninstalled CLIs that get a line each when some CLI is usable.
const fewMissing = 3

// welcome is the page shown while there is no run. It lists the CLIs, and says what to do next.
type welcome struct {
	clis     []foundCLI
	searched bool
}

func (w *welcome) rows(flow string, width, height int) []styled.Row {
	first := [2]string{"a task", "start " + flow + " on it"}
	switch {
	case flow != chatFlow:
	case w.searched && (len(w.clis) == 0 || w.clis[0].fault != ""):
		first = [2]string{"first", "install one of these CLIs, and sign in to it"}
	default:
		first = [2]string{"a message", "chat with an agent in this folder"}
	}
	next := pairs("Next", width, first,
		[2]string{"$flow task", "start a flow; $ lists them"},
		[2]string{"/flow", "pick a flow, and set up its agents and budget"},
		[2]string{"/settings", "add accounts and keys"},
		[2]string{"/epics", "look at past runs, or resume one"})

	rows := []styled.Row{{}, {Text: styled.Bold.Paint("CLIs")}}
	add := func(line string) { rows = append(rows, styled.Row{Text: "  " + line}) }
	switch room := max(height-len(next)-len(rows), 2); {
	case !w.searched:
		add(styled.Dim.Paint("looking…"))
	case len(w.clis) == 0:
		add(styled.Yellow.Paint("No adapters: put hmz-plugin-<name> on PATH or beside hmz."))
	default:
		for i, cli := range w.clis {
			rest := len(w.clis) - i
			if cli.missing && w.clis[0].fault == "" && rest > fewMissing {
				add(styled.Dim.Paint(fmt.Sprintf("… and %d not installed; see hmz plugin list", rest)))
				break
			}
			if i == room-1 && rest > 1 {
				add(styled.Dim.Paint(fmt.Sprintf("… and %d more; hmz plugin list has them all", rest)))
				break
			}
			add(cli.line(width - 2))
		}
	}
	return append(rows, next...)
}

func (c foundCLI) line(width int) string {
	name := styled.Pad(styled.Plain.Line(c.name), 12)
	switch {
	case c.missing:
		line := "not installed: " + c.fault
		if styled.Width("- "+name+line) > width { // a cut-off install command would be of no use
			line = "not installed; see hmz plugin show " + c.name
		}
		return styled.Dim.Paint("- "+name) + styled.Dim.Line(line)
	case c.fault != "":
		return styled.Red.Paint("✗ ") + name + styled.Red.Line(c.fault)
	case c.signedIn:
		return styled.Green.Paint("✓ ") + name + styled.Dim.Line(progress.Dotted(c.version, "has a sign-in"))
	}
	return styled.Green.Paint("✓ ") + name + styled.Dim.Line(c.version)
}

// pairs draws a titled list of things to type, and what each does.
func pairs(title string, width int, list ...[2]string) []styled.Row {
	column := 14
	for _, pair := range list {
		column = max(column, styled.Width(pair[0])+2)
	}
	rows := []styled.Row{{}, {Text: styled.Bold.Paint(title)}}
	for _, pair := range list {
		about := styled.Plain.Rows(pair[1], width-column-2)
		rows = append(rows, styled.Hang("  "+styled.Pad(styled.Blue.Paint(pair[0]), column), styled.Pad("", column+2), about)...)
	}
	return rows
}

func help(width int) []styled.Row {
	list := [][2]string{{"$flow task", "start a flow"}, {"!command", "run it in your shell; no agent sees it"}, {"@file", "complete a file's name, anywhere in a line"}}
	for _, c := range commands() {
		list = append(list, [2]string{c.name + " " + c.argument, c.about})
	}
	return append(pairs("Commands", width, list...), pairs("Keys", width, [][2]string{
		{"enter", "start the flow, answer its question, or steer it"},
		{"shift+enter ctrl+j", "new line"},
		{"↑ ↓", "history, completions, options"},
		{"shift+tab tab", "next or previous agent or item; tab also completes"},
		{"← →", "to the board, the monitor and back, when nothing is typed"},
		{"pgup pgdn wheel", "scroll; esc returns to the end"},
		{"ctrl+o", "details on or off"},
		{"ctrl+c", "clear the text; twice, stop the run or quit"},
		{"ctrl+q", "leave"},
		{"drag", "copy; also a double or triple click"},
	}...)...)
}

const maxAsides = 32

// asides is the page of side questions that /btw opens.
type asides struct {
	list   []*aside
	offset int // how many rows the page is scrolled back from its end
}

// An aside is a side question, and its answer once there is one.
type aside struct {
	question, answer string
	err              error
	done             bool

	rows  []styled.Row
	width int // the width that rows were drawn for, or 0 if they are out of date
}

func (p *asides) add(question string) *aside {
	a := &aside{question: progress.Line(question, 2000)}
	p.list = append(p.list[max(len(p.list)-maxAsides+1, 0):], a)
	p.offset = 0
	return a
}

func (p *asides) waiting() bool {
	return slices.ContainsFunc(p.list, func(a *aside) bool { return !a.done })
}

func (p *asides) rows(width, height int) []styled.Row {
	rows := append([]styled.Row{{}}, styled.Cyan.Rows("Side questions. The answers are read-only, and the flow sees none of this.", width)...)
	for _, a := range p.list {
		if a.width != width {
			a.rows = a.draw(width - 2)
			a.width = width
		}
		rows = append(rows, a.rows...)
		if !a.done {
			rows = append(rows, styled.Row{Text: styled.Cyan.Paint(spinner())})
		}
	}
	p.offset = max(min(p.offset, len(rows)-height), 0)
	end := len(rows) - p.offset
	return rows[max(end-height, 0):end]
}

func (a *aside) finish(answer string, err error) {
	*a = aside{question: a.question, answer: answer[:min(len(answer), 64<<10)], err: err, done: true}
}

func (a *aside) draw(width int) []styled.Row {
	answer := styled.Mark(styled.Cyan.Paint("●"), markup.Markdown(a.answer, width))
	if a.err != nil {
		answer = styled.Mark(styled.Red.Paint("✗"), styled.Red.Rows(secret.HideKeys(a.err.Error()), width))
	}
	return slices.Concat([]styled.Row{{}}, styled.Mark(styled.Cyan.Paint("›"), styled.Bold.Rows(a.question, width)), []styled.Row{{}}, answer)
}
