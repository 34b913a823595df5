package main

import (
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/plugintest"
	"hmz.local/sdk/plugin/testmodel"
)

func compaction(s *stage) {
	s.Spec.Model = manifest.TrialModel
	say := func(text string) {
		s.model.SetScript(func(testmodel.Request) testmodel.Reply { return testmodel.Reply{Text: text} })
	}
	session := plugintest.Open(s.T, s.Config)
	say("a long answer")
	s.ask(session, "remember marmalade")
	say("the gist")
	compacted, request := s.ask(session, plugin.CompactPrompt)
	if !emitted(compacted, plugin.Notice, "compacted") || len(compacted.Usage) == 0 || request.Said(testmodel.User, plugin.CompactPrompt) {
		s.Errorf("the compaction gave %+v; want a notice and its usage, and no prompt for the model", compacted)
	}
	_, request = s.ask(session, "go on")
	if !request.Said(testmodel.User, "the gist") || request.Said(testmodel.Assistant, "a long answer") {
		s.Errorf("the next request is %+v; want the summary in place of the answer", request)
	}
}
