package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/plugintest"
	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

func TestRealClaude(t *testing.T) {
	play(t, sandbox.Program(t, "claude"), map[string]func(*stage){
		"many turns":                 manyTurns,
		"resume and fork":            resumeAndFork,
		"resume after a stop":        resumeAfterStop,
		"lost conversation":          lostConversation,
		"steer":                      steer,
		"interrupt":                  interrupt,
		"unasked steers":             unaskedSteers,
		"hooks":                      hooksBind,
		"compaction":                 compaction,
		"goal":                       goal,
		"schema":                     schema,
		"model and effort":           modelAndEffort,
		"endpoint":                   endpoint,
		"direct key":                 directKey,
		"login":                      login,
		"another home":               anotherHome,
		"models":                     listsModels,
		"failures":                   failures,
		"retry and fallback":         retryAndFallback,
		"usage limit":                usageLimit,
		"no sign-in":                 noSignIn,
		"question":                   question,
		"question when fenced":       func(s *stage) { s.Spec.Fenced = true; question(s) },
		"sub-agent and session file": subagentAndFiles,
	})
}

func manyTurns(s *stage) {
	s.Env = append(s.Env, "CLAUDECODE=1") // as when hmz is started from within claude
	session := s.open()
	first := s.turn(session, "SAY<<on it>> RUN<<echo hi > f.txt; cat f.txt; echo ${IS_SANDBOX:-unfenced}>>")
	s.wantAnswer(first, "RESULT: hi\nunfenced")
	s.wantEvent(first, plugin.Text, "on it")
	s.wantEvent(first, plugin.Tool, `Bash {"command":"echo hi > f.txt`)
	s.wantUsage(first, 2)

	s.model.SetScript(func(testmodel.Request) testmodel.Reply { return testmodel.Reply{Reasoning: "hmm", Text: "read"} })
	long := strings.Repeat("0123456é", 25<<10)
	second := s.turn(session, long)
	s.wantAnswer(second, "read")
	s.wantEvent(second, plugin.Reasoning, "hmm")
	s.wantUsage(second, 1)
	if !s.lastRequest().Said(testmodel.User, long) {
		s.Error("the long prompt did not arrive whole")
	}
	s.wantStarts(session, 1)
}

func resumeAndFork(s *stage) {
	original := s.open()
	s.wantAnswer(s.turn(original, "SAY<<one>>"), "one")
	original.Close()

	s.Spec.Resume, s.Spec.Fork = original.ID(), true
	fork := s.open()
	forked := s.turn(fork, "SAY<<branch>>")
	s.wantUsage(forked, 1)
	if fork.ID() == original.ID() || !s.lastRequest().Said(testmodel.Assistant, "one") {
		s.Errorf("fork %s of %s: want a new id and the old history", fork.ID(), original.ID())
	}
	id := fork.ID()
	s.must(fork.Turn(s.ctx, plugin.Turn{Prompt: "SAY<<more>>", Schema: json.RawMessage(`{"type":"object"}`)}).Err)
	if fork.ID() != id || !s.lastRequest().Said(testmodel.Assistant, "branch") {
		s.Error("a restart left the fork's conversation")
	}

	s.Spec.Fork = false
	resumed := s.open()
	s.wantUsage(s.turn(resumed, "SAY<<two>>"), 1)
	last := s.lastRequest()
	if resumed.ID() != original.ID() || !last.Said(testmodel.Assistant, "one") || last.Said(testmodel.Assistant, "branch") {
		s.Errorf("resumed %s as %s: want the same id, and its history alone", original.ID(), resumed.ID())
	}
}

// The id must not be given before claude could resume it.
func resumeAfterStop(s *stage) {
	first := s.open()
	wait, _ := s.begin(first, "HANG<<600>>")
	s.until("the id is known", func() bool { return first.ID() != "" })
	first.Close()
	wait()

	s.Spec.Resume = first.ID()
	s.wantAnswer(s.turn(s.open(), "SAY<<back>>"), "back")
}

func lostConversation(s *stage) {
	s.Spec.Resume = "72db4f68-36dc-4d7e-ba8e-2b79977b856d"
	session := s.open()
	s.wantFailure(s.turn(session, "hello"), failure.Lost, s.Spec.Resume)
}

func steer(s *stage) {
	session := s.open()
	wait, _ := s.begin(session, "RUN<<until [ -e go ]; do sleep 0.05; done>>")
	s.must(session.WaitFor(s.ctx, plugin.Tool))
	s.must(session.Steer(s.ctx, "SAY<<during the tool>>"))
	s.must(os.WriteFile(filepath.Join(s.Spec.Workdir, "go"), nil, 0o600))
	got := wait()
	s.wantAnswer(got, "during the tool")
	s.wantEvent(got, plugin.Took, "SAY<<during the tool>>")

	// Too late to join the work in hand, this one gets a result of its own.
	gate, before := make(chan struct{}), len(s.model.Requests())
	s.model.SetScript(func(r testmodel.Request) testmodel.Reply {
		reply := testmodel.Obey(r)
		reply.Gate = gate
		return reply
	})
	wait, _ = s.begin(session, "SAY<<first>>")
	s.until("the model is asked", func() bool { return len(s.model.Requests()) > before })
	s.must(session.Steer(s.ctx, "SAY<<during the answer>>"))
	close(gate)
	got = wait()
	s.wantAnswer(got, "during the answer")
	s.wantEvent(got, plugin.Took, "SAY<<during the answer>>")
	s.wantUsage(got, 2)

	if session.Steer(s.ctx, "too late") == nil {
		s.Error("a steer between turns was accepted")
	}
}

func interrupt(s *stage) {
	session := s.open()
	wait, stop := s.begin(session, "HANG<<600>>")
	s.until("claude starts", func() bool { return len(session.Starts()) > 0 })
	stop()
	s.wantInterrupted(wait())

	wait, stop = s.begin(session, "RUN<<touch began; while sleep 1; do :; done>>")
	s.until("the command runs", func() bool { _, err := os.Stat(filepath.Join(s.Spec.Workdir, "began")); return err == nil })
	s.must(session.Steer(s.ctx, "SAY<<never heard>>"))
	stop()
	got := wait()
	s.wantInterrupted(got)
	s.wantUsage(got, 1)

	got = s.turn(session, "SAY<<again>>")
	s.wantAnswer(got, "again")
	s.wantUsage(got, 1)
	s.wantStarts(session, 1)
}

func schema(s *stage) {
	session := s.open()
	s.wantAnswer(s.turn(session, "SAY<<plain>>"), "plain")
	id := session.ID()
	large := fmt.Sprintf(`{"type":"object","required":["n"],"properties":{"n":{"type":"integer","description":%q}}}`,
		strings.Repeat("too long for argv ", 12<<10))
	for n := range 2 {
		want := fmt.Sprintf(`{"n":%d}`, n)
		got := session.Turn(s.ctx, plugin.Turn{Prompt: "CALL<<StructuredOutput " + want + ">>", Schema: json.RawMessage(large)})
		if got.Err != nil || string(got.Answer.Value) != want {
			s.Fatalf("value %s, error %v; want %s", got.Answer.Value, got.Err, want)
		}
		s.wantUsage(got, 1)
	}
	s.wantStarts(session, 2)

	s.wantAnswer(s.turn(session, "SAY<<plain again>>"), "plain again")
	if last := s.lastRequest(); session.ID() != id || last.Offers("StructuredOutput") || !last.Said(testmodel.Assistant, "plain") {
		s.Error("want the same conversation, with no schema left")
	}

	dated := `{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"object"}`
	got := session.Turn(s.ctx, plugin.Turn{Prompt: `CALL<<StructuredOutput {"n":2}>>`, Schema: json.RawMessage(dated)})
	if got.Err != nil || string(got.Answer.Value) != `{"n":2}` {
		s.Errorf("with $schema: answer %+v, error %v", got.Answer, got.Err)
	}

	odd := `{"type":"object","properties":{"n":{"$ref":"#/nowhere"}}}`
	s.wantEvent(session.Turn(s.ctx, plugin.Turn{Prompt: "SAY<<{}>>", Schema: json.RawMessage(odd)}), plugin.Notice, "cannot use this schema")
}

func modelAndEffort(s *stage) {
	s.Spec.Model, s.Spec.Effort = "mock-1", "low"
	got := s.turn(s.open(), "hello")
	s.wantAnswer(got, "ok")
	if last := s.lastRequest(); last.Model != "mock-1" || !strings.Contains(string(last.Body), `"effort":"low"`) {
		s.Errorf("the model %s was asked; want mock-1, with low effort", last.Model)
	}
	if len(got.Usage) != 1 || got.Usage[0].Output != testmodel.OutputTokens || got.Usage[0].Cost != nil {
		s.Errorf("usage %+v; want tokens and no cost, since claude has no price for the model", got.Usage)
	}
}

func question(s *stage) {
	s.Answer = func(q plugin.Question) string {
		if q.Text == "Which?" && slices.Equal(q.Options, []string{"red", "blue"}) {
			return "blue"
		}
		return ""
	}
	const ask = `CALL<<AskUserQuestion {"questions":[{"question":%q,"header":"Colour","multiSelect":false,` +
		`"options":[{"label":"red","description":"warm"},{"label":"blue","description":"cold"}]}]}>>`
	session := s.open()
	s.wantEvent(s.turn(session, fmt.Sprintf(ask, "Which?")), plugin.Text, `"Which?"="blue"`)
	s.wantEvent(s.turn(session, fmt.Sprintf(ask, "Anyone?")), plugin.Text, nobodyThere)
}

func subagentAndFiles(s *stage) {
	// Telemetry that cannot be sent is spooled under the session's id.
	s.Env = append(s.Env, "DISABLE_TELEMETRY=1")
	session := s.open()
	got := s.turn(session, `CALL<<Agent {"description":"look around","subagent_type":"general-purpose",`+
		`"prompt":"RUN\u003c\u003cseq 100000\u003e\u003e SAY\u003c\u003cseen\u003e\u003e"}>> SAY<<done>>`)
	s.wantAnswer(got, "done")
	s.wantUsage(got, 4)
	whose := s.wantEvent(got, plugin.Subagent, "general-purpose look around").Whose
	for kind, words := range map[plugin.EventKind]string{
		plugin.Tool: "Bash", plugin.Text: "seen", plugin.SubagentEnds: "general-purpose look around",
	} {
		if event := s.wantEvent(got, kind, words); event.Whose != whose || whose == "" {
			s.Errorf("%+v is not the sub-agent's (%q)", event, whose)
		}
	}
	s.until("the trace has the sub-agent", func() bool {
		spans, _, _ := session.Trace(s.ctx) // claude writes its logs a little later
		outline := plugintest.Outline(spans)
		return strings.Contains(outline, whose+" subagent general-purpose RUN") && strings.Contains(outline, whose+" tool Bash") &&
			strings.Count(outline, " 1000+0>100") == 4
	})

	session.Close()
	for _, pattern := range manifest.Sessions {
		paths, err := filepath.Glob(filepath.Join(s.Spec.Home, strings.ReplaceAll(pattern, "{id}", session.ID())))
		s.must(err)
		for _, path := range paths {
			s.must(os.RemoveAll(path))
		}
	}
	s.must(filepath.WalkDir(s.Spec.Home, func(path string, _ fs.DirEntry, err error) error {
		if strings.Contains(path, session.ID()) || strings.Contains(path, whose) {
			s.Errorf("the manifest does not name %s", path)
		}
		return err
	}))
}
