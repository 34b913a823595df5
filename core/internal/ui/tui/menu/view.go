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
		if pane[i] = f.paneTone.Paint(line); i == len(pane)-1 && len(f.pane) > len(pane) {
			pane[i] = f.paneTone.Paint(fit(line+"…", f.paneWidth))
		}
	}
	if f.beside {
		for i, line := range fill(pane, len(body)) {
			body[i] = pad(ansi.Truncate(body[i], f.listWidth-1, "…"), f.listWidth) + dim.Paint("│") + " " + line
		}
	} else if len(pane) > 0 {
		body = append(body, " "+dim.Paint(strings.Repeat("─", max(m.width-2, 0))))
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
		state = yellow.Paint(fit(work, m.width/2) + "…")
	case len(p.shown) > f.listHeight:
		state = dim.Paint(fmt.Sprintf("%d/%d", entries(p.shown[:p.cursor+1]), entries(p.shown)))
	case len(p.wrapped) > f.listHeight:
		state = dim.Paint(fmt.Sprintf("%d%%", 100*(p.top+f.listHeight)/len(p.wrapped)))
	case p.dirty != nil && p.dirty():
		state = yellow.Paint("not saved")
	}
	room := m.width - ansi.StringWidth(state) - 3
	var trail strings.Builder
	for _, above := range m.pages[:len(m.pages)-1] {
		trail.WriteString(fit(above.title, 30) + " › ")
	}
	title := fit(p.title, room-2)
	return " " + pad(dim.Paint(tail(trail.String(), room-ansi.StringWidth(title)))+bold.Paint(title), room+1) + state
}

func entries(rows []row) (count int) {
	for i := range rows {
		if !rows[i].gap {
			count++
		}
	}
	return count
}

func (p *page) prompt(width int) string {
	switch {
	case p.query != "":
		return " " + accent.Paint("/") + " " + tail(p.query, width-5) + reverse.Paint(" ")
	case p.own != nil:
		return " " + dim.Paint("/ type to filter, or to give your own")
	case p.filters:
		return " " + dim.Paint("/ type to filter")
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
		return []string{"   " + dim.Paint("Nothing matches.")}
	}
	return []string{"   " + dim.Paint(p.empty)}
}

func (m *menu) line(r row, selected bool, width int) string {
	if r.gap {
		return " " + bold.Paint(fit(r.label, width-1))
	}
	line, style := "   ", plain
	if selected {
		line, style = " "+accent.Paint("›")+" ", accent
	}
	cells := append([]cell{{r.label, style}}, r.cells...)
	if len(cells) == 2 && cells[1].text == "" {
		cells = cells[:1]
	}
	for i, c := range cells {
		room, widths := width-ansi.StringWidth(line), m.page().widths
		switch {
		case i == 1 && selected && m.editor != nil:
			return ansi.Truncate(line+m.editor.view(max(room, 1)), width, "")
		case i == len(cells)-1:
			return line + c.tone.Paint(fit(c.text, room))
		case i < len(widths):
			room = max(widths[i], widthOf(c.text))
		default:
			room = widthOf(c.text)
		}
		room = min(room, width*2/5)
		line += pad(c.tone.Paint(fit(c.text, room)), room+2)
	}
	return line
}

// keyLine drops the hints that matter least until the rest fit.
func (m *menu) keyLine() string {
	var hints []string
	if p := m.page(); m.busy == "" && m.editor == nil && (len(p.shown) > 1 || len(p.wrapped) > m.height-chrome) {
		hints = append(hints, "↑↓ "+dim.Paint("move"))
	}
	for _, a := range m.actions() {
		hints = append(hints, a.key+" "+dim.Paint(a.verb))
	}
	for len(hints) > 1 && ansi.StringWidth(strings.Join(hints, "  ")) >= m.width {
		hints = hints[1:]
	}
	return " " + strings.Join(hints, "  ")
}
