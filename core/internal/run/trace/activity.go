package trace

import (
	"cmp"
	"slices"
	"sort"
	"strings"
)

// lookBack is how many of the latest tool calls may have started a sub-agent.
const lookBack = 64

// An activity is what went on within a session's turns, by its logs or by its events.
type activity struct {
	source    string
	details   []detail
	subagents []subagent
}

type detail struct {
	*slice
	whose string // the sub-agent that did it
}

type subagent struct {
	id    string
	whole *slice
	from  detail // the call that started it; zero if unknown
}

func (s *activity) append(more activity) {
	s.details, s.subagents = append(s.details, more.details...), append(s.subagents, more.subagents...)
}

// adopt replaces the session's activity with that from the CLI's logs. A running turn that the logs lack keeps its events.
func (s *session) adopt(logs activity) {
	inLogs := map[int]bool{}
	for _, d := range logs.details {
		d.Args.Step = s.stepAt(d.Start)
		inLogs[d.Args.Step] = true
	}
	logs.findParents()
	if last := len(s.turns) - 1; last >= 0 && s.turns[last].Args.Unfinished && !inLogs[s.turns[last].Args.Step] {
		step := s.turns[last].Args.Step
		logs.append(activity{
			details:   slices.DeleteFunc(s.details, func(d detail) bool { return d.Args.Step != step }),
			subagents: slices.DeleteFunc(s.subagents, func(a subagent) bool { return a.whole.Args.Step != step }),
		})
	}
	s.activity = logs
}

// stepAt returns the step of the turn that was running at a time. It allows a millisecond for logs that round their times.
func (s *session) stepAt(at int64) int {
	next := sort.Search(len(s.turns), func(i int) bool { return s.turns[i].Start >= at+1000 })
	if next == 0 {
		return 0
	}
	return s.turns[next-1].Args.Step
}

// findParents gives each sub-agent the latest call whose input holds its job, else one that was running.
func (s *activity) findParents() {
	if len(s.subagents) == 0 {
		return
	}
	tools := slices.DeleteFunc(slices.Clone(s.details), func(d detail) bool { return d.Cat != catTool })
	slices.SortStableFunc(tools, func(a, b detail) int { return cmp.Compare(a.Start, b.Start) })
	for i, a := range s.subagents {
		next := sort.Search(len(tools), func(i int) bool { return tools[i].Start > a.whole.Start })
		job := strings.TrimSuffix(label(a.whole.Args.Prompt), "…")
		for _, tool := range slices.Backward(tools[max(0, next-lookBack):next]) {
			if tool.whose == a.id {
				continue
			}
			if job != "" && strings.Contains(tool.Args.Input, job) {
				s.subagents[i].from = tool
				break
			}
			if s.subagents[i].from.slice == nil && tool.end() >= a.whole.end() {
				s.subagents[i].from = tool
			}
		}
	}
}
