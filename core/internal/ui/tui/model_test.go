package tui

import (
	"slices"
	"strings"
	"testing"
	"time"

	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/live"
)

func TestAFirstChatTakesTheFirstUsableCLI(t *testing.T) {
	onStage(t, &fake{found: []foundCLI{{name: "one", version: "1.2"}, {name: "two", missing: true, fault: "get two"}}}, func(s *stage) {
		s.shows("one", "1.2", "not installed: get two", "/flow")
		s.enter("hello")
		s.did("start chat [one] hello")
		s.emit(event.Event{Kind: event.Asks, Question: "q1", Text: "Your reply"})
		s.report(live.Status{Questions: []live.Question{{ID: "q1", Text: "Your reply"}}})
		s.shows("!Your reply", "Send a message")
		s.press("enter", "enter")
		s.enter("more")
		s.report(live.Status{Questions: []live.Question{{ID: "q2"}}})
		s.enter("/exit")
		s.did("answer q1 more", "answer q2 ")
		if !s.quit || s.raw != "" {
			s.t.Errorf("quit: %t; notified: %q", s.quit, s.raw)
		}
	})
}

func TestWhatIsRefusedComesBackToTheEditor(t *testing.T) {
	onStage(t, &fake{}, func(s *stage) {
		for typed, why := range map[string]string{"hi": "no coding-agent CLI", "$nope x": "no flow is named nope", "/stopp": `"/stop"`, "/details maybe": "usage: /details"} {
			s.enter(typed)
			s.shows(why, "› "+typed)
			s.press("ctrl+c")
		}
		s.enter("$review it")
		s.fake.refuses = true
		s.enter("go left")
		s.shows("refused by the fake", "› go left")
	})
}

func TestSteeringGoesToTheAgentInView(t *testing.T) {
	onStage(t, &fake{flow: "review"}, func(s *stage) {
		s.emit(event.Event{Kind: event.Text, Agent: "actor", Text: "acting"}, event.Event{Kind: event.Text, Agent: "reviewer", Text: "judging"})
		s.enter("/usr/bin/x is wrong")
		s.press("tab")
		s.shows("judging", "!acting")
		s.enter(" $HOME too")
		s.did("say  /usr/bin/x is wrong", "say reviewer $HOME too")
		s.report(live.Status{Sessions: []live.Session{{Key: "reviewer/1", Role: "reviewer", Waiting: []string{"not yet"}}}})
		s.emit(event.Event{Kind: event.Text, Agent: "actor", Text: "again"})
		s.shows("not yet", "waits for reviewer/1", "actor+")
		s.press("left", "enter")
		s.enter("/btw why")
		s.did("aside reviewer/1 why")
		s.shows("about why")
	})
}

func TestASessionsViewGainsItsFirstPrompt(t *testing.T) {
	onStage(t, &fake{flow: "review"}, func(s *stage) {
		s.emit(event.Event{Kind: event.Begins, Agent: "actor", Step: 1, Text: "mine"}, event.Event{Kind: event.Begins, Agent: "actor", Step: 2, Text: "another's"})
		s.report(live.Status{Sessions: []live.Session{{Key: "actor/1", Role: "actor", ID: "s1"}}})
		s.press("left", "enter")
		s.emit(event.Event{Kind: event.Text, Agent: "actor", Step: 1, Session: "s1", Text: "an answer"})
		s.shows("mine", "an answer", "!another's")
	})
}

func TestQuestions(t *testing.T) {
	onStage(t, &fake{flow: "review"}, func(s *stage) {
		s.report(live.Status{})
		ask := func(id string) {
			s.emit(event.Event{Kind: event.Asks, Question: id, Text: "Which?"})
			s.report(live.Status{Questions: []live.Question{{ID: id, Text: "Which?", Options: []string{"red", "blue"}}}})
		}
		ask("q1")
		s.shows("Which?", "1. red", "2. blue", "waits for you", "!? Which?")
		s.press("enter", "enter")
		s.enter("2")
		ask("q2")
		s.press("down", "enter")
		ask("q3")
		s.enter("green")
		s.enter("and this steers")
		s.did("answer q1 2", "answer q2 1", "answer q3 green", "say  and this steers")
		if count := strings.Count(s.raw, "Which?"); count < 3 {
			s.t.Errorf("notified as %q", s.raw)
		}
	})
}

func TestCommandsAndInterrupts(t *testing.T) {
	onStage(t, &fake{flow: "review"}, func(s *stage) {
		s.emit(event.Event{Kind: event.Tool, Text: "grep it"})
		s.shows("!grep it")
		s.enter("/det")
		s.shows("grep it")
		s.enter("/clear")
		s.shows("!grep it")
		s.enter("/afk")
		s.enter("/claim")
		s.enter("/claim")
		s.did("away true", "claim true", "claim false")
		s.press("ctrl+c")
		s.wait(4 * time.Second)
		s.press("ctrl+c")
		s.did()
		s.press("ctrl+c")
		s.report(live.Status{State: live.Stopping})
		s.press("ctrl+c")
		s.did("stop false", "stop true")
	})
}

func TestLeavingAsksAboutTheRun(t *testing.T) {
	for key, want := range map[string][]string{"d": nil, "s": {"stop false"}, "x": nil} {
		onStage(t, &fake{flow: "review"}, func(s *stage) {
			s.press("ctrl+q")
			s.shows("still going")
			s.write(key)
			if s.did(want...); s.quit != (key != "x") {
				s.t.Errorf("after %s, quit is %t", key, s.quit)
			}
		})
	}
}

func TestCompletionAndHistory(t *testing.T) {
	onStage(t, &fake{}, func(s *stage) {
		s.write("$r")
		s.shows("$review", "Look twice.", "!Talk.")
		s.press("tab")
		s.enter("it")
		s.did("start review [] it")
		s.press("up", "enter", "up", "up")
		s.shows("› from last week")
		if !slices.Equal(s.fake.lines, []string{"$review it"}) {
			s.t.Errorf("recorded %q", s.fake.lines)
		}
	})
}

func TestALostRun(t *testing.T) {
	onStage(t, &fake{flow: "review"}, func(s *stage) {
		breakOff := func() { s.fake.updates <- live.Update{}; s.send() }
		breakOff()
		s.shows("reconnecting")
		s.wait(time.Second)
		s.emit(event.Event{Kind: event.Printed, Text: "back again"})
		s.shows("back again", "!reconnecting")

		s.report(live.Status{State: "unfinished"})
		breakOff()
		s.shows("process has gone", "/resume")
		s.enter("/resume")
		s.did("resume epic-1")
		s.enter("/resume 4d9fe3 check=make test,rounds=5")
		s.did("resume 4d9fe3 check=make test,rounds=5")
		s.enter("/resume -p check=true")
		s.did("resume  check=true")

		s.fake.refuses = true
		breakOff()
		s.wait(time.Minute)
		s.shows("does not answer", "refused by the fake")
	})
}

func TestALineIsNotSentWhereItWasNotMeant(t *testing.T) {
	onStage(t, &fake{flow: "review"}, func(s *stage) {
		s.report(live.Status{Questions: []live.Question{{ID: "q1", Text: "Delete tmp?"}}})
		s.write("yes")
		s.report(live.Status{Questions: []live.Question{{ID: "q2", Text: "Drop prod?"}}})
		s.press("enter")
		s.shows("came as you typed", "? yes")
		s.did()
		s.press("enter")
		s.did("answer q2 yes")

		s.write("skip the slow ones")
		s.emit(event.Event{Kind: event.Ended, Ending: &event.Ending{How: event.HowDone}})
		s.press("enter")
		s.shows("ended as you typed", "› skip the slow ones")
		s.did()
	})
}

func TestClearLeavesASharedChatRunning(t *testing.T) {
	for want, clients := range map[string][]string{"stop false": {"me@tui"}, "": {"me@tui", "you@tui"}} {
		onStage(t, &fake{flow: "chat"}, func(s *stage) {
			s.report(live.Status{Clients: clients})
			s.enter("/clear")
			s.did(slices.DeleteFunc([]string{want}, func(did string) bool { return did == "" })...)
		})
	}
}
