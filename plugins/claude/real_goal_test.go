package main

import (
	"fmt"
	"sync/atomic"

	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/testmodel"
)

func goal(s *stage) {
	var rounds, enough atomic.Int64
	s.model.SetScript(func(r testmodel.Request) testmodel.Reply {
		if !r.Offers("Bash") { // the judge
			verdict := `{"ok":%t,"impossible":%t,"reason":"counted"}`
			return testmodel.Reply{Text: fmt.Sprintf(verdict, rounds.Load() == enough.Load(), enough.Load() < 0)}
		}
		return testmodel.Reply{Text: fmt.Sprint("round ", rounds.Add(1))}
	})
	session := s.open()
	enough.Store(3)
	met := s.turn(session, "/goal count to three")
	s.wantAnswer(met, "round 3")
	var output int64
	for _, used := range met.Usage {
		output += used.Output
	}
	if want := s.model.Tokens().Output; output != want {
		s.Errorf("the goal used %d output tokens, want %d with the judge's", output, want)
	}

	s.wantFailure(s.turn(session, "/goal count backwards"), failure.Failed, "before the goal was judged met")
	next := fmt.Sprint("round ", rounds.Load()+1)
	s.wantAnswer(s.turn(session, "one round only"), next)
	s.wantFailure(s.turn(session, "/goal clear"), failure.Failed, "set no goal")

	enough.Store(-1)
	s.wantFailure(s.turn(session, "/goal count to infinity"), failure.Failed, "impossible: counted")
	enough.Store(rounds.Load() + 1)
	s.wantAnswer(s.turn(session, "/goal count one more"), fmt.Sprint("round ", enough.Load()))
}
