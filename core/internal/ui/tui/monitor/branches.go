package monitor

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/styled"
)

// maxIndent keeps deep recursion from pushing its lines off the screen.
const maxIndent = 8

func (p *sheet) branches(s *live.Status, now time.Time) {
	p.section("Branches", len(s.Branches))
	branches := slices.Clone(s.Branches)
	slices.SortStableFunc(branches, func(a, b live.Branch) int {
		if p.Flat {
			return a.Since.Compare(b.Since)
		}
		return slices.CompareFunc(strings.Split(a.ID, "."), strings.Split(b.ID, "."), func(a, b string) int {
			return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
		})
	})
	drawn := map[string]bool{}
	for _, branch := range branches {
		indent := ""
		if !p.Flat {
			indent = p.ancestors(branch.ID, drawn)
		}
		about := styled.Plain.Line(branch.About)
		if branch.Call != "" {
			about = styled.Dim.Line("in "+branch.Call) + " " + about
		}
		left := indent + styled.Dim.Line(branch.ID) + " " + styled.Blue.Line(branch.Op) + " " + about
		p.item(left, styled.Dim.Paint(progress.Elapsed(now.Sub(branch.Since))), progress.Line(branch.About, 1000))
	}
}

// ancestors draws the branches that only wait for this one, and returns its indent.
func (p *sheet) ancestors(id string, drawn map[string]bool) string {
	depth := 0
	indent := func() string { return styled.Dim.Paint(strings.Repeat("│ ", min(depth, maxIndent))) }
	for i, r := range id {
		if r != '.' {
			continue
		}
		if !drawn[id[:i]] {
			p.lines = append(p.lines, "  "+indent()+styled.Dim.Line(id[:i]))
		}
		drawn[id[:i]] = true
		depth++
	}
	drawn[id] = true
	return indent()
}
