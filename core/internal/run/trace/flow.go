package trace

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/epic"
)

const (
	rootBranch = "0"
	// maxDepth bounds the work that one line of a stranger's record can ask for.
	maxDepth = 256
)

// A step is an effect of the flow's, as steps.jsonl has it.
type step struct {
	*slice
	via string
}

func (b *builder) readSteps() error {
	byID := map[string]*step{}
	skipped, err := epic.ReadLines(b.summary, epic.StepsFile, func(line epic.Step) bool {
		at, s := unix(line.At), byID[line.ID]
		if line.At <= 0 || line.Op == "" && s == nil || strings.Count(line.ID, ".") > maxDepth {
			return false
		}
		b.saw(at)
		if line.Op != "" {
			s = &step{slice: b.beginStep(line, at)}
			byID[line.ID], b.steps = s, append(b.steps, s)
		}
		s.via = cmp.Or(s.via, line.Via)
		s.Args.Step = cmp.Or(line.Event, s.Args.Step)
		if line.Ended {
			s.finish(at).Args.Error = line.Error
			delete(byID, line.ID)
		}
		return true
	})
	b.report.Skipped += skipped
	return err
}

func (b *builder) beginStep(line epic.Step, at time.Time) *slice {
	cat, a := catStep, args{Where: clip(line.Where), Text: clip(line.About), Item: clip(line.Item)}
	a.Branch, _, _ = strings.Cut(line.ID, "#")
	switch line.Op {
	case epic.OpRoom:
		cat, a.Branch = catWait, rootBranch
	case new(effect.Ask).Op(), new(effect.Sleep).Op():
		cat = catWait
	case new(effect.Enter).Op():
		cat = catCall
	case new(effect.Turn).Op():
		a.Agent, a.Text = new(clip(line.About)), ""
	}
	return b.begin(cat, line.Op+" "+line.About, at, a)
}

func unix(seconds float64) time.Time { return time.UnixMicro(int64(seconds*1e6 + 0.5)) }

// flow returns the process of the flow itself, with a timeline for each branch that did anything.
func (b *builder) flow(whole *slice) *process {
	main := &timeline{title: "main", whole: whole}
	p := &process{name: "flow · " + whole.Name, labels: catFlow, timelines: []*timeline{main}}
	branches := map[string]*timeline{rootBranch: main}
	items := itemTimelines{}
	for _, s := range b.steps {
		bar := s.slice
		if command := b.commands[s.Args.Step]; command != nil {
			command.Args.Branch = s.Args.Branch
			command.Args.Where = s.Args.Where
			delete(b.commands, s.Args.Step)
			bar = command
		}
		if bar.Args.Item != "" {
			p.timelines = append(p.timelines, items.add(bar)...)
			continue
		}
		path, via := bar.Args.Branch, s.via
		for own := true; path != ""; own = false {
			outerPath, _ := cutLast(path, ".")
			outerVia, how := cutLast(via, "/")
			in := branches[path]
			if in == nil {
				depth := strings.Count(path, ".")
				in = &timeline{title: "branch" + ordinal(" ", depth-1), depth: depth, whole: newSlice(catBranch, path, time.UnixMicro(bar.Start), args{Branch: path})}
				branches[path], p.timelines = in, append(p.timelines, in)
			}
			if how != "" && in.whole.Name == path {
				in.whole.Name = label(how + " " + path)
			}
			in.whole.cover(bar)
			if own {
				in.add(bar)
			}
			path, via = outerPath, outerVia
		}
	}
	items.nameRows()
	for _, number := range slices.Sorted(maps.Keys(b.commands)) { // of an epic without steps.jsonl
		main.add(b.commands[number])
	}
	for _, mark := range b.marks {
		main.add(mark)
	}
	return p
}

// itemTimelines has a timeline for each item of work, by its name. A step that is part of an item lies there, whichever branch made it.
type itemTimelines map[string]*timeline

// add puts a step on its item's timeline, and stretches those of the items around it. It returns the timelines that are new.
func (all itemTimelines) add(bar *slice) (added []*timeline) {
	titles := strings.SplitN(bar.Args.Item, board.Separator, maxDepth)
	for depth := range titles {
		name := strings.Join(titles[:depth+1], board.Separator)
		if all[name] == nil {
			whole := newSlice(catBranch, name, time.UnixMicro(bar.Start), args{Item: name})
			all[name] = &timeline{title: "item" + ordinal(" ", depth), depth: depth + 1, whole: whole}
			added = append(added, all[name])
		}
		all[name].whole.cover(bar)
	}
	all[bar.Args.Item].add(bar)
	return added
}

// nameRows gives each item a row under its own name, after its parent's, unless there are so many that they had better share rows.
func (all itemTimelines) nameRows() {
	const most = 100
	if len(all) > most {
		return
	}
	for _, item := range all {
		item.title = item.whole.Name
		item.depth = 1
	}
}

func cutLast(text, separator string) (before, last string) {
	i := strings.LastIndex(text, separator)
	return text[:max(0, i)], text[i+1:]
}
