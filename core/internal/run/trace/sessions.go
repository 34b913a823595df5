package trace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"hmz.local/core/internal/record/epic"
)

// A session is one conversation of an agent's.
type session struct {
	role, cli, id, model string

	turns []*turn
	activity
}

func (s *session) key() string { return s.cli + ":" + s.id }

func (b *builder) session(role, cli, id, model string) *session {
	s := &session{role: role, cli: cli, id: id, model: model, activity: activity{source: "events"}}
	key := [2]string{role, s.key()}
	if known := b.byKey[key]; known != nil && id != "" {
		return known
	}
	b.byKey[key], b.sessions = s, append(b.sessions, s)
	return s
}

// assignTurns gives each turn to the session that ended it.
func (b *builder) assignTurns() {
	for _, step := range slices.Sorted(maps.Keys(b.turns)) {
		t := b.turns[step]
		if t.in == nil { // its CLI never named a conversation
			t.in = b.session(t.first.Agent, t.first.CLI, "", t.first.Model)
			t.in.append(t.early)
		}
		t.in.turns = append(t.in.turns, t)
		for _, s := range t.kept { // no wait outlasts its turn
			if s.Args.Unfinished || s.end() > t.end() {
				s.Dur = max(1, t.end()-s.Start)
				s.Args.Unfinished = t.Args.Unfinished
			}
		}
	}
}

// timelines returns the session's own, then its sub-agents'.
func (s *session) timelines() (all []*timeline) {
	byAgent, key := map[string]*timeline{}, s.key()
	timelineOf := func(whose string, inner *slice) *timeline {
		in := byAgent[whose]
		if in == nil {
			in = &timeline{title: "main", whole: newSlice(catSession, cmp.Or(whose, key), time.UnixMicro(inner.Start), args{Session: key, Source: s.source})}
			if whose != "" {
				in.title, in.depth = "subagent", 1
			}
			byAgent[whose], all = in, append(all, in)
		}
		return in
	}
	add := func(whose string, inner *slice) {
		inner.Args.Session = key
		timelineOf(whose, inner).add(inner)
	}
	for _, t := range s.turns {
		add("", t.slice)
		for _, kept := range t.kept {
			add("", kept)
		}
	}
	for _, d := range s.details {
		add(d.whose, d.slice)
	}
	slices.SortStableFunc(s.subagents, func(a, b subagent) int { return cmp.Compare(a.whole.Start, b.whole.Start) })
	for _, a := range s.subagents {
		if a.id == "" {
			continue
		}
		child := timelineOf(a.id, a.whole)
		a.whole.cover(child.whole)
		a.whole.Args.Session = key
		child.whole = a.whole
		child.from = a.from.slice
		if parent := byAgent[a.from.whose]; parent != nil {
			child.depth = parent.depth + 1
		}
		child.title = "subagent" + ordinal(" ", child.depth-1)
		if a.whole.Name != "subagent" {
			child.title += " · " + a.whole.Name
		}
	}
	return all
}

// agents returns one process for each role that did anything, by its first action.
func (b *builder) agents(other map[string]string) (all []*process) {
	byRole := map[string][]*session{}
	for _, s := range b.sessions {
		if len(s.turns)+len(s.details) > 0 {
			byRole[s.role] = append(byRole[s.role], s)
		}
	}
	roles, count := slices.Sorted(maps.Keys(byRole)), 0
	var backends []string
	for _, role := range roles {
		p, sessions, effort := new(process), byRole[role], ""
		var clis []string
		for _, s := range sessions {
			p.timelines = append(p.timelines, s.timelines()...)
			clis = append(clis, s.cli)
		}
		if i := slices.IndexFunc(b.summary.Began.Agents, func(a epic.FilledRole) bool { return a.Role == role }); i >= 0 {
			effort = b.summary.Began.Agents[i].Effort
		}
		p.name = fmt.Sprintf("%s · %s · %s · %d sessions", role, cmp.Or(sessions[0].model, "default"), cmp.Or(effort, "auto"), len(sessions))
		p.labels = listed(clis)
		all = append(all, p)
		backends = append(backends, clis...)
		count += len(sessions)
	}
	other["agents"], other["backends"], other["sessions"] = listed(roles), listed(backends), strconv.Itoa(count)
	return byStart(all)
}

func listed(names []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", ")
}

func byStart(all []*process) []*process {
	slices.SortStableFunc(all, func(a, b *process) int { return cmp.Compare(a.start(), b.start()) })
	return all
}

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
	s.details = append(s.details, more.details...)
	s.subagents = append(s.subagents, more.subagents...)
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
