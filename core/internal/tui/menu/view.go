package menu

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

func (m *menu) View() string {
	p, f := m.page(), m.frame()
	var body []string
	for _, line := range f.intro {
		body = append(body, "  "+line)
	}
	body = append(body, fill(m.list(f), f.listHeight)...)
	pane := slices.Clone(f.pane[:min(len(f.pane), f.paneHeight)])
	for i, line := range pane {
		if pane[i] = f.paneTone.paint(line); i == len(pane)-1 && len(f.pane) > len(pane) {
			pane[i] = f.paneTone.paint(fit(line+" …", f.paneWidth))
		}
	}
	if f.beside {
		for i, line := range fill(pane, len(body)) {
			body[i] = pad(ansi.Truncate(body[i], f.listWidth-1, "…"), f.listWidth) + dim.paint("│") + " " + line
		}
	} else if len(pane) > 0 {
		body = append(body, " "+dim.paint(strings.Repeat("─", max(m.width-2, 0))))
		for _, line := range pane {
			body = append(body, "  "+line)
		}
	}
	lines := slices.Concat([]string{m.breadcrumb(f), p.prompt(m.width)}, body)
	lines = append(fill(lines, m.height-1), m.keyLine())
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, m.width, "…")
	}
	return strings.Join(lines, "\n")
}

// fill cuts or pads lines to a count.
func fill(lines []string, count int) []string {
	return append(lines, make([]string, max(count-len(lines), 0))...)[:count]
}

func (m *menu) breadcrumb(f frame) string {
	p, state := m.page(), ""
	switch work := cmp.Or(m.busy, p.loading); {
	case work != "":
		state = yellow.paint(fit(work, m.width/2) + "…")
	case len(p.shown) > f.listHeight:
		state = dim.paint(fmt.Sprintf("%d/%d", p.cursor+1, len(p.shown)))
	case len(p.wrapped) > f.listHeight:
		state = dim.paint(fmt.Sprintf("%d%%", 100*(p.top+f.listHeight)/len(p.wrapped)))
	case p.dirty != nil && p.dirty():
		state = yellow.paint("not saved")
	}
	room := m.width - ansi.StringWidth(state) - 3
	var trail string
	for _, above := range m.pages[:len(m.pages)-1] {
		trail += fit(above.title, 30) + " › "
	}
	title := fit(p.title, room-2)
	return " " + pad(dim.paint(tail(trail, room-ansi.StringWidth(title)))+bold.paint(title), room+1) + state
}

func (p *page) prompt(width int) string {
	switch {
	case p.query != "":
		return " " + accent.paint("/") + " " + tail(p.query, width-5) + reverse.paint(" ")
	case p.own != nil:
		return " " + dim.paint("/ type to filter, or to give your own")
	case p.filters:
		return " " + dim.paint("/ type to filter")
	}
	return ""
}

func (m *menu) list(f frame) (lines []string) {
	p := m.page()
	for i := p.top; i < min(p.top+f.listHeight, len(p.wrapped)); i++ {
		lines = append(lines, "  "+p.wrapped[i])
	}
	for i := p.top; i < min(p.top+f.listHeight, len(p.shown)); i++ {
		lines = append(lines, m.line(p.shown[i], i == p.cursor, f.listWidth-1))
	}
	switch {
	case len(lines) > 0, p.loading != "", p.fault != nil:
		return lines
	case p.query != "":
		return []string{"   " + dim.paint("Nothing matches.")}
	}
	return []string{"   " + dim.paint(p.empty)}
}

func (m *menu) line(r row, selected bool, width int) string {
	if r.gap {
		return " " + bold.paint(fit(r.label, width-1))
	}
	line, style := "   ", plain
	if selected {
		line, style = " "+accent.paint("›")+" ", accent
	}
	cells := append([]cell{{r.label, style}}, r.cells...)
	if len(cells) == 2 && cells[1].text == "" {
		cells = cells[:1]
	}
	for i, c := range cells {
		room, widths := width-ansi.StringWidth(line), m.page().widths
		switch {
		case i == 1 && selected && m.editor != nil:
			return ansi.Truncate(line+m.editor.view(room), width, "")
		case i == len(cells)-1:
			return line + c.tone.paint(fit(c.text, room))
		case i < len(widths):
			room = max(widths[i], widthOf(c.text))
		default:
			room = widthOf(c.text)
		}
		room = min(room, width*2/5)
		line += pad(c.tone.paint(fit(c.text, room)), room+2)
	}
	return line
}

// keyLine drops the hints that matter least until the rest fit.
func (m *menu) keyLine() string {
	var hints []string
	if p := m.page(); m.busy == "" && m.editor == nil && (len(p.shown) > 1 || len(p.wrapped) > m.height-chrome) {
		hints = append(hints, "↑↓ "+dim.paint("move"))
	}
	for _, a := range m.actions() {
		hints = append(hints, a.key+" "+dim.paint(a.verb))
	}
	for len(hints) > 1 && ansi.StringWidth(strings.Join(hints, "  ")) >= m.width {
		hints = hints[1:]
	}
	return " " + strings.Join(hints, "  ")
}
