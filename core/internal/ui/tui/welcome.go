package tui

import (
	"fmt"

	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/styled"
)

// fewMissing is how many CLIs that are not installed are worth a line each, once there is one to use.
const fewMissing = 3

// welcome says which CLIs there are, and what to do next.
func (m *model) welcome(height int) []styled.Row {
	first := [2]string{"a task", "start " + m.flowName() + " on it"}
	switch {
	case m.flowName() != chatFlow:
	case m.looked && (len(m.clis) == 0 || m.clis[0].fault != ""):
		first = [2]string{"first", "install one of these CLIs, and sign in to it"}
	default:
		first = [2]string{"a message", "chat with an agent in this folder"}
	}
	next := pairs("Next", m.width, first,
		[2]string{"$flow task", "start a flow; $ lists them"},
		[2]string{"/flow", "pick a flow, and set up its agents and budget"},
		[2]string{"/settings", "add accounts and keys"},
		[2]string{"/epics", "look at past runs, or resume one"})

	rows := []styled.Row{{}, {Text: styled.Bold.Paint("CLIs")}}
	add := func(line string) { rows = append(rows, styled.Row{Text: "  " + line}) }
	switch room := max(height-len(next)-len(rows), 2); {
	case !m.looked:
		add(styled.Dim.Paint("looking…"))
	case len(m.clis) == 0:
		add(styled.Yellow.Paint("No adapters: put hmz-plugin-<name> on PATH or beside hmz."))
	default:
		for i, cli := range m.clis {
			rest := len(m.clis) - i
			if cli.missing && m.clis[0].fault == "" && rest > fewMissing {
				add(styled.Dim.Paint(fmt.Sprintf("… and %d not installed; see hmz plugin list", rest)))
				break
			}
			if i == room-1 && rest > 1 {
				add(styled.Dim.Paint(fmt.Sprintf("… and %d more; hmz plugin list has them all", rest)))
				break
			}
			add(cli.line(m.width - 2))
		}
	}
	return append(rows, next...)
}

func (c foundCLI) line(width int) string {
	name := styled.Pad(styled.Plain.Line(c.name), 12)
	switch {
	case c.missing:
		line := "not installed: " + c.fault
		if styled.Width("- "+name+line) > width { // half a command is of no use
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
	list := [][2]string{{"$flow task", "start a flow"}}
	for _, c := range commands() {
		list = append(list, [2]string{c.name + " " + c.argument, c.about})
	}
	return append(pairs("Commands", width, list...), pairs("Keys", width, [][2]string{
		{"enter", "start the flow, answer its question, or steer it"},
		{"shift+enter ctrl+j", "new line"},
		{"↑ ↓", "history, completions, options"},
		{"shift+tab tab", "next or previous agent; tab also completes"},
		{"← →", "to the monitor and back, when nothing is typed"},
		{"pgup pgdn wheel", "scroll; esc returns to the end"},
		{"ctrl+o", "details on or off"},
		{"ctrl+c", "clear the text; twice, stop the run or quit"},
		{"ctrl+q", "leave"},
		{"drag", "copy; also a double or triple click"},
	}...)...)
}
