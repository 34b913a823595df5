package trace

import (
	"cmp"
	"slices"
	"strconv"
)

const lanesPerRow = 100

// A process is a group of tracks: the flow, an agent or a program.
type process struct {
	name, labels string
	timelines    []*timeline
}

// A timeline is a session, a branch or a thread. Those of one title that do not
// overlap share a row.
type timeline struct {
	title  string
	depth  int
	whole  *slice
	slices []*slice // within whole
	from   *slice   // what started it, for an arrow; may be nil
}

func (s *timeline) add(inner *slice) {
	s.whole.cover(inner)
	s.slices = append(s.slices, inner)
}

type lane struct {
	track
	name   string
	slices []*slice
	open   []*slice // those around the latest, the outermost first
}

func (p *process) start() int64 {
	return slices.MinFunc(p.timelines, func(a, b *timeline) int { return cmp.Compare(a.whole.Start, b.whole.Start) }).whole.Start
}

// layOut gives each slice its track.
func (p *process) layOut(pid int) (all []*lane) {
	slices.SortStableFunc(p.timelines, func(a, b *timeline) int {
		return cmp.Or(a.depth-b.depth, cmp.Compare(a.title, b.title), cmp.Compare(a.whole.Start, b.whole.Start))
	})
	next := lanesPerRow
	for _, row := range rowsOf(p.timelines) {
		for i, l := range lanesOf(row.slices) {
			l.track, l.name = track{pid, next}, row.name+ordinal(" ~", i)
			for _, s := range l.slices {
				s.track = l.track
			}
			all, next = append(all, l), next+1
		}
		next += lanesPerRow - 1 - (next-1)%lanesPerRow
	}
	return all
}

type row struct {
	name   string
	end    int64
	slices []*slice
}

// rowsOf takes timelines that are sorted by title, then by start.
func rowsOf(timelines []*timeline) (rows []*row) {
	first := 0 // of the rows with this title
	for i, s := range timelines {
		if i > 0 && s.title != timelines[i-1].title {
			first = len(rows)
		}
		free := slices.IndexFunc(rows[first:], func(r *row) bool { return r.end <= s.whole.Start })
		if free < 0 {
			free = len(rows) - first
			rows = append(rows, &row{name: s.title + ordinal(" #", free)})
		}
		r := rows[first+free]
		r.end = s.whole.end()
		r.slices = append(append(r.slices, s.whole), s.slices...)
	}
	return rows
}

// lanesOf spreads slices so that those of one lane nest, as Perfetto demands.
func lanesOf(all []*slice) (lanes []*lane) {
	slices.SortStableFunc(all, func(a, b *slice) int {
		if a.Start != b.Start {
			return cmp.Compare(a.Start, b.Start)
		}
		return cmp.Or(a.rank()-b.rank(), cmp.Compare(min(b.Dur, 2), min(a.Dur, 2))) // an instant goes inside the others
	})
	for _, s := range all {
		if !slices.ContainsFunc(lanes, func(l *lane) bool { return l.take(s) }) {
			lanes = append(lanes, &lane{slices: []*slice{s}, open: []*slice{s}})
		}
	}
	return lanes
}

// take adds a slice to the lane if it nests there. A tool call is never nested in another, even if the times allow it.
func (l *lane) take(s *slice) bool {
	for len(l.open) > 0 && l.open[len(l.open)-1].end() <= s.Start {
		l.open = l.open[:len(l.open)-1]
	}
	if len(l.open) > 0 {
		if around := l.open[len(l.open)-1]; s.end() > around.end() || around.rank() == leaf && s.Dur > 1 {
			return false
		}
	}
	l.slices, l.open = append(l.slices, s), append(l.open, s)
	return true
}

func ordinal(mark string, index int) string {
	if index == 0 {
		return ""
	}
	return mark + strconv.Itoa(index+1)
}
