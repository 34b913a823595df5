package menu

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/styled"
)

const (
	sideBySide = 120 // from this width on, the pane is beside the list and not below it
	chrome     = 3   // the lines taken by the breadcrumb, the filter and the hints
	paneLimit  = 16 << 10
)

// A frame is how the screen is shared between the intro, the list and the pane.
type frame struct {
	intro, pane           []string
	paneText              string
	paneStyle             styled.Style
	beside                bool
	listWidth, listHeight int
	paneWidth, paneHeight int
}

// paneText returns what the pane shows: an error, else a notice, else the help of the row or the page.
func (m *Menu) paneText() (string, styled.Style) {
	p := m.page()
	fault := m.fault
	if m.editor != nil {
		fault = cmp.Or(fault, m.editor.fault)
	}
	fault = cmp.Or(fault, p.fault)
	switch {
	case fault != nil:
		return "error: " + fault.Error(), styled.Red
	case m.notice != "":
		return m.notice, styled.Green
	case p.current().help != nil:
		return cmp.Or(p.current().help(), p.about), styled.Plain
	}
	return p.about, styled.Plain
}

func (m *Menu) frame() frame {
	p := m.page()
	body := max(m.height-chrome, 1)
	f := frame{listWidth: m.width, paneWidth: m.width - 4, listHeight: body}
	if p.text != "" {
		if p.wrappedAt != m.width {
			p.wrapped = wrap(p.text, f.paneWidth)
			p.wrappedAt = m.width
		}
		return f
	}
	f.beside = m.width >= sideBySide
	if f.beside {
		f.listWidth = m.width * 11 / 20
		f.paneWidth = m.width - f.listWidth - 4
	}
	f.paneText, f.paneStyle = m.paneText()
	f.intro = wrap(clip(p.intro, paneLimit), f.listWidth-4)
	if len(f.intro) > body/2 {
		f.intro = append(f.intro[:body/2], "…")
		f.paneText = cmp.Or(f.paneText, p.intro) // the user must be able to read all of a question before agreeing
	} else if len(f.intro) > 0 {
		f.intro = append(f.intro, "")
	}
	f.pane = wrap(clip(f.paneText, paneLimit), f.paneWidth)
	room := body - len(f.intro)
	if f.beside {
		f.listHeight, f.paneHeight = max(room, 1), body
		return f
	}
	least := 0 // the lines kept for the pane
	switch {
	case p.roomy:
		least = room/2 + 1
	case f.paneStyle != styled.Plain:
		least = min(max(len(f.pane), 3)+1, room/2)
	case !p.filters || len(f.pane) > 0:
		least = min(4, room/2)
	}
	f.listHeight = max(min(max(len(p.all), len(p.shown), 1), room-least), 1)
	f.paneHeight = max(room-f.listHeight-1, 0)
	return f
}

// View draws the whole screen.
func (m *Menu) View() string {
	f := m.frame()
	var body []string
	for _, line := range f.intro {
		body = append(body, "  "+line)
	}
	body = append(body, fill(m.list(f), f.listHeight)...)
	pane := slices.Clone(f.pane[:min(len(f.pane), f.paneHeight)])
	for i, line := range pane {
		if i == len(pane)-1 && len(f.pane) > len(pane) {
			line = fit(line+"…", f.paneWidth)
		}
		pane[i] = f.paneStyle.Paint(line)
	}
	if f.beside {
		for i, line := range fill(pane, len(body)) {
			body[i] = styled.Pad(ansi.Truncate(body[i], f.listWidth-1, "…"), f.listWidth) + styled.Dim.Paint("│") + " " + line
		}
	} else if len(pane) > 0 {
		body = append(body, " "+styled.Dim.Paint(strings.Repeat("─", max(m.width-2, 0))))
		for _, line := range pane {
			body = append(body, "  "+line)
		}
	}
	lines := slices.Concat([]string{m.breadcrumb(f), m.page().prompt(m.width)}, body)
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

func (m *Menu) breadcrumb(f frame) string {
	p := m.page()
	state := ""
	switch work := cmp.Or(m.busy, p.loading); {
	case work != "":
		state = styled.Yellow.Paint(fit(work, m.width/2) + "…")
	case len(p.shown) > f.listHeight:
		state = styled.Dim.Paint(fmt.Sprintf("%d/%d", entries(p.shown[:p.cursor+1]), entries(p.shown)))
	case len(p.wrapped) > f.listHeight:
		state = styled.Dim.Paint(fmt.Sprintf("%d%%", 100*(p.top+f.listHeight)/len(p.wrapped)))
	case p.dirty != nil && p.dirty():
		state = styled.Yellow.Paint("not saved")
	}
	room := m.width - styled.Width(state) - 3
	var trail strings.Builder
	for _, above := range m.pages[:len(m.pages)-1] {
		trail.WriteString(fit(above.title, 30) + " › ")
	}
	title := fit(p.title, room-2)
	return " " + styled.Pad(styled.Dim.Paint(tail(trail.String(), room-styled.Width(title)))+styled.Bold.Paint(title), room+1) + state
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
		return " " + accent.Paint("/") + " " + tail(p.query, width-5) + styled.Reverse.Paint(" ")
	case p.own != nil:
		return " " + styled.Dim.Paint("/ type to filter, or to give your own")
	case p.filters:
		return " " + styled.Dim.Paint("/ type to filter")
	}
	return ""
}

func (m *Menu) list(f frame) (lines []string) {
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
		return []string{"   " + styled.Dim.Paint("Nothing matches.")}
	}
	return []string{"   " + styled.Dim.Paint(p.empty)}
}

func (m *Menu) line(r row, selected bool, width int) string {
	if r.gap {
		return " " + styled.Bold.Paint(fit(r.label, width-1))
	}
	line, style := "   ", styled.Plain
	if selected {
		line, style = " "+accent.Paint("›")+" ", accent
	}
	cells := append([]cell{{r.label, style}}, r.cells...)
	if len(cells) == 2 && cells[1].text == "" {
		cells = cells[:1]
	}
	widths := m.page().widths
	for i, c := range cells {
		room := width - styled.Width(line)
		switch {
		case i == 1 && selected && m.editor != nil:
			return ansi.Truncate(line+m.editor.view(max(room, 1)), width, "")
		case i == len(cells)-1:
			return line + c.style.Paint(fit(c.text, room))
		case i < len(widths):
			room = max(widths[i], widthOf(c.text))
		default:
			room = widthOf(c.text)
		}
		room = min(room, width*2/5)
		line += styled.Pad(c.style.Paint(fit(c.text, room)), room+2)
	}
	return line
}

// keyLine draws the hints, and drops some from the left until the rest fit.
func (m *Menu) keyLine() string {
	var hints []string
	if p := m.page(); m.busy == "" && m.editor == nil && (len(p.shown) > 1 || len(p.wrapped) > m.height-chrome) {
		hints = append(hints, "↑↓ "+styled.Dim.Paint("move"))
	}
	for _, a := range m.actions() {
		hints = append(hints, a.key+" "+styled.Dim.Paint(a.verb))
	}
	for len(hints) > 1 && styled.Width(strings.Join(hints, "  ")) >= m.width {
		hints = hints[1:]
	}
	return " " + strings.Join(hints, "  ")
}

const accent = styled.Bold | styled.Cyan

// clip cuts text to about size bytes, so that a huge text is not slow to draw.
func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}

func oneLine(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(progress.Clean(text), "\n", " "), "\t", " ")
}

func widthOf(text string) int { return styled.Width(oneLine(clip(text, 1024))) }

// fit cleans text and cuts it to a width.
func fit(text string, width int) string { return styled.Fit(oneLine(clip(text, 4096)), width) }

// tail returns as much of the end of a clean text as fits.
func tail(text string, width int) string {
	cut := text
	for over := styled.Width(text) - width + 1; styled.Width(cut) > max(width, 1); over++ {
		cut = ansi.TruncateLeft(text, over, "…") // the loop cuts again if this split a wide character
	}
	return cut
}

// wrap cleans text and breaks it into lines. A long line of [facts] continues under its value, and not under its name.
func wrap(text string, width int) (lines []string) {
	text = strings.TrimSpace(progress.Clean(text))
	if text == "" {
		return nil
	}
	for line := range strings.SplitSeq(strings.ReplaceAll(text, "\t", "  "), "\n") {
		head := ""
		if gap := strings.Index(line, "  "); gap >= 0 {
			if at := len(line) - len(strings.TrimLeft(line[gap:], " ")); at <= width/2 {
				head, line = line[:at], line[at:]
			}
		}
		indent := styled.Width(head)
		for part := range strings.SplitSeq(ansi.Wrap(line, max(width-indent, 2), ""), "\n") {
			lines = append(lines, head+part)
			head = strings.Repeat(" ", indent)
		}
	}
	return lines
}

// facts is a table of names and values, for the pane. A fact with no value is left out.
type facts [][2]string

func (f *facts) add(name, value string) {
	if value != "" {
		*f = append(*f, [2]string{oneLine(name), oneLine(value)})
	}
}

func (f facts) String() string {
	var width int
	for _, fact := range f {
		width = max(width, min(widthOf(fact[0]), 24))
	}
	var text strings.Builder
	for _, fact := range f {
		fmt.Fprintf(&text, "%s  %s\n", styled.Pad(fact[0], max(width, styled.Width(fact[0]))), fact[1])
	}
	return text.String()
}

// paragraphs joins the texts that are not empty.
func paragraphs(texts ...string) string {
	var kept []string
	for _, text := range texts {
		if text := strings.TrimSpace(text); text != "" {
			kept = append(kept, text)
		}
	}
	return strings.Join(kept, "\n\n")
}
