package main

import (
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/testmodel"
)

func compaction(s *stage) {
	say := func(text string) {
		s.model.SetScript(func(testmodel.Request) testmodel.Reply { return testmodel.Reply{Text: text} })
	}
	session := s.open()
	say("noted")
	s.wantAnswer(s.turn(session, "remember marmalade"), "noted")
	s.wantAnswer(s.turn(session, "and toast"), "noted")
	say("the gist")
	compacted := s.turn(session, plugin.CompactPrompt)
	told := func(e plugin.Event) bool { return e.Kind == plugin.Notice && strings.Contains(e.Text, "compacted") }
	if compacted.Err != nil || !slices.ContainsFunc(compacted.Events, told) || len(compacted.Usage) == 0 {
		s.Errorf("the compaction gave %+v; want a notice and its usage", compacted)
	}
	s.turn(session, "go on")
	requests := s.model.Requests()
	if last := requests[len(requests)-1]; !last.Said(testmodel.User, "the gist") || last.Said(testmodel.User, "marmalade") {
		s.Errorf("the next request is %+v; want the summary in place of the first prompt", last)
	}
}
