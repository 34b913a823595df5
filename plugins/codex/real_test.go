package main

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/plugintest"
	"hmz.local/sdk/plugin/testmodel"
)

// TestRealCodex has what the conformance suite does not.
func TestRealCodex(t *testing.T) {
	t.Parallel()
	adapter := plugintest.Build(t, ".")
	for name, scene := range map[string]func(*stage){
		"a fork put back": forkPutBack, "failures": failures, "schemas": schemas,
		"questions": questions, "sub-agent": subagent, "goal": goal, "compaction": compaction,
		"accounts": accounts, "a role": roleKeepsToEndpoint, "models": listsModels, "hooks": hooksBind,
		"blocked by a hook": blockedByHook, "a sub-agent's model": subagentsModel,
	} {
		t.Run(name, func(t *testing.T) { scene(newStage(t, adapter)) })
	}
}

func subagentsModel(s *stage) {
	s.Spec.Model = "mock-1"
	const cheaper = "gpt-5.5"
	spawn := `CALL<<spawn_agent {"model":"` + cheaper + `","message":"RUN\u003c\u003ctouch done\u003e\u003e"}>> `
	got, _ := s.ask(plugintest.Open(s.T, s.Config), spawn+"RUN<<until [ -e done ]; do sleep 0.05; done>>")
	var models []string
	for _, used := range got.Usage {
		models = append(models, used.Model)
	}
	if !slices.Contains(models, cheaper) || !slices.Contains(models, "mock-1") {
		s.Errorf("the usage is of %q; want the sub-agent's under its own model\n%s", models, got.Answer.Text)
	}
}

// A fork's rollout alone must do: in another home and folder, and off the endpoint.
func forkPutBack(s *stage) {
	s.Spec.Endpoint, s.Spec.Effort = plugin.Endpoint{URL: s.model.URL, Token: "the-runs"}, "low"
	s.must(os.WriteFile(filepath.Join(s.Spec.Workdir, "AGENTS.md"), []byte("house rules"), 0o600))
	parent := plugintest.Open(s.T, s.Config)
	_, request := s.ask(parent, "SAY<<trunk>>")
	if request.Key != "the-runs" || !bytes.Contains(request.Body, []byte(`"effort":"low"`)) || !bytes.Contains(request.Body, []byte("house rules")) {
		s.Errorf("the key is %q; want the endpoint's, with low effort and AGENTS.md", request.Key)
	}
	s.Spec.Resume, s.Spec.Fork = parent.ID(), true
	fork := plugintest.Open(s.T, s.Config)
	s.ask(fork, "SAY<<branch>>")
	fork.Close()

	old := s.Spec.Home
	s.moveHome(fork.ID())
	s.Spec = plugin.Spec{Home: s.Spec.Home, Workdir: s.TempDir(), Resume: fork.ID()}
	resumed := plugintest.Open(s.T, s.Config)
	if got := s.try(resumed, plugin.Turn{Prompt: "FAIL<<429>>"}); len(got.Usage) > 0 || failure.KindOf(got.Err) != failure.Throttled {
		s.Errorf("a refused request gave %+v; want it throttled, and free", got)
	}
	_, request = s.ask(resumed, "RUN<<touch here>>")
	if request.Key != "the-users" || !request.Said(testmodel.Assistant, "trunk") || !request.Said(testmodel.Assistant, "branch") {
		s.Errorf("the key is %q and the history %+v; want the user's, and all of it", request.Key, request.History)
	}
	_, err := os.Stat(filepath.Join(s.Spec.Workdir, "here"))
	s.must(err)
	for _, home := range []string{old, s.Spec.Home} {
		if after, _ := os.ReadFile(filepath.Join(home, "config.toml")); string(after) != s.toml {
			s.Errorf("config.toml has become:\n%s", after)
		}
	}
}

func failures(s *stage) {
	session, reset := plugintest.Open(s.T, s.Config), time.Now().Add(3*time.Hour).Unix()
	for _, c := range []struct {
		kind  failure.Kind
		reply testmodel.Reply
	}{
		{failure.Refused, testmodel.Reply{Status: 401}},
		{failure.Retired, testmodel.Reply{Status: 404}},
		{failure.Throttled, testmodel.Reply{Status: 429}},
		{failure.Dropped, testmodel.Reply{Status: 500}},
		{failure.Dropped, testmodel.Reply{Status: 502}},
		{failure.Failed, testmodel.Reply{Status: 400}},
		{failure.Overflow, testmodel.Reply{Status: 400, Text: "context_length_exceeded"}},
		{failure.Spent, testmodel.Reply{Status: 429, Body: `{"error":{"type":"usage_limit_reached"}}`, Header: map[string]string{
			"x-codex-primary-used-percent": "100", "x-codex-primary-reset-at": strconv.FormatInt(reset, 10),
			"x-codex-secondary-used-percent": "40", "x-codex-secondary-reset-at": strconv.FormatInt(reset+9999, 10),
		}}},
	} {
		s.model.SetScript(func(testmodel.Request) testmodel.Reply { return c.reply })
		err := failure.From(s.try(session, plugin.Turn{Prompt: "hello"}).Err)
		if err == nil || err.Kind != c.kind || (err.ResetAt.Unix() == reset) != (c.kind == failure.Spent) {
			s.Errorf("%+v gave %#v, want %s", c.reply, err, c.kind)
		}
	}
	if err := s.try(session, plugin.Turn{Prompt: strings.Repeat("x", 1<<20+1)}).Err; failure.KindOf(err) != failure.Limit {
		s.Errorf("a prompt past codex's limit gave %v", err)
	}
	s.model.Close()
	if err := s.try(session, plugin.Turn{Prompt: "hello"}).Err; failure.KindOf(err) != failure.Dropped {
		s.Errorf("a dead server gave %v", err)
	}
}

func schemas(s *stage) {
	isStrict := func(r testmodel.Request) bool { return bytes.Contains(r.Body, []byte(`"type":"json_schema"`)) }
	s.model.SetScript(func(r testmodel.Request) testmodel.Reply {
		if isStrict(r) && bytes.Contains(r.Body, []byte("(?=")) {
			return testmodel.Reply{Status: 400, Body: `{"error":{"code":"invalid_json_schema","message":"no lookaround"}}`}
		}
		return testmodel.Reply{Text: "{}"}
	})
	session := plugintest.Open(s.T, s.Config)
	const closed = `{"type":"object","additionalProperties":false,"required":["a"],"properties":{"a":{"type":"string"`
	for _, c := range []struct {
		schema  string
		inWords bool
	}{{closed + `}}}`, false}, {`{"type":"object"}`, true}, {closed + `,"pattern":"(?=a)"}}}`, true}} {
		got := s.try(session, plugin.Turn{Prompt: "answer", Schema: json.RawMessage(c.schema)})
		if r := s.last(); got.Answer.Text != "{}" || isStrict(r) == c.inWords || r.Said(testmodel.User, c.schema) != c.inWords {
			s.Errorf("%s gave %+v; want it in words: %t", c.schema, got, c.inWords)
		}
	}
}

// The default model asks and works on, so the answer may come after its turn.
func questions(s *stage) {
	s.Answer = func(q plugin.Question) string {
		if len(q.Options) == 0 {
			return ""
		}
		for len(s.model.Requests()) < 2 {
			time.Sleep(10 * time.Millisecond)
		}
		time.Sleep(300 * time.Millisecond)
		return "SAY<<" + q.Options[1] + ">>"
	}
	session := plugintest.Open(s.T, s.Config)
	got, _ := s.ask(session, `CALL<<request_user_input_async {"questions":[{"title":"Which?","options":["red","blue"]}]}>>`)
	if got.Answer.Text != "blue" || got.Usage[0].Output != s.model.Tokens().Output {
		s.Errorf("got %+v; want blue, and the usage of every request", got)
	}
	if _, request := s.ask(session, `CALL<<request_user_input_async {"questions":[{"title":"Anyone?"}]}>>`); !request.Said(testmodel.User, nobodyThere) {
		s.Error("the agent was not told that nobody is there")
	}
}

func subagent(s *stage) {
	s.Spec.Model = manifest.TrialModel
	beats := filepath.Join(s.Spec.Workdir, "beats")
	session := plugintest.Open(s.T, s.Config)
	ctx, interrupt := context.WithTimeout(s.Context(), time.Minute)
	defer interrupt()
	go func() {
		for size(beats) == 0 && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		interrupt()
	}()
	got := session.Turn(ctx, plugin.Turn{Prompt: `CALL<<spawn_agent {"message":"RUN\u003c\u003cwhile sleep 0.05; do echo | tee -a beats; done\u003e\u003e"}>> HANG<<60>>`})
	time.Sleep(300 * time.Millisecond)
	before := size(beats)
	time.Sleep(300 * time.Millisecond)
	if before == 0 || size(beats) != before || !emitted(got, plugin.Subagent, "agent") {
		s.Errorf("got %+v; want a sub-agent, whose command ran and then stopped", got)
	}
}

func size(file string) int {
	content, _ := os.ReadFile(file)
	return len(content)
}
