package tui

import (
	"slices"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/markup"
	"hmz.local/core/internal/ui/tui/styled"
)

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
