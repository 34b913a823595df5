package tui

import (
	"testing"

	"hmz.local/core/internal/self/crash"
)

func TestANewerReleaseIsAnnounced(t *testing.T) {
	for _, flow := range []string{"", "review"} {
		onStage(t, &fake{flow: flow, newer: "hmz 2.0.0 is out"}, func(s *stage) { s.shows("hmz 2.0.0 is out") })
	}
}

func TestReportsAreAskedAboutOnlyWhenUnanswered(t *testing.T) {
	onStage(t, &fake{consent: crash.Status{Server: "errors.invalid"}}, func(s *stage) {
		s.shows("faults to errors.invalid?", "Sent:", "Never sent:", "hmz doctor --report")
		s.press("esc")
		s.shows("!Error reports")
	})
	for _, status := range []crash.Status{{}, {Server: "a", Setting: new(false)}, {Server: "a", Override: new(true)}} {
		onStage(t, &fake{consent: status}, func(s *stage) { s.shows("!Error reports") })
	}
}
