package main

import (
	"os"
	"path/filepath"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/testmodel"
)

// A steer that comes during the answer gets a result of its own, which must not be claude's own words.
func unaskedSteers(s *stage) {
	s.must(os.WriteFile(filepath.Join(s.Spec.Home, "settings.json"), []byte(`{"hooks":{"UserPromptSubmit":[{"hooks":[{"type":"command",`+
		`"command":"if grep -q BLOCKME; then echo policy says no >&2; exit 2; fi"}]}]}}`), 0o600))
	session := s.open()
	steers := make(chan string, 1)
	s.model.SetScript(func(r testmodel.Request) testmodel.Reply {
		select {
		case words := <-steers:
			if err := session.Steer(s.ctx, words); err != nil {
				s.Error(err)
			}
		default:
		}
		return testmodel.Obey(r)
	})

	steers <- "BLOCKME"
	got := s.turn(session, "SAY<<the answer>>")
	s.wantAnswer(got, "the answer")
	s.wantEvent(got, plugin.Notice, "policy says no")

	steers <- "/cost SAY<<steered>>"
	s.wantAnswer(s.turn(session, "SAY<<first>>"), "steered")
}
