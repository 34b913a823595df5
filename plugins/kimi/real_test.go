package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/conformance"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/host/client"
	"hmz.local/sdk/plugin/plugintest"
	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

func TestMain(m *testing.M) { sandbox.Main(m) }

// userConfig is a user's own config.toml. Its sub-agents keep to its model.
const userConfig = `default_model = "mine"
[secondary_model]
default_model = "mine"
[providers.p]
type = "openai"
base_url = "%s/v1"
api_key = "the-users"
[models.mine]
provider = "p"
model = "mock-1"
max_context_size = 200000
`

// A stage is one conversation, which the scenes carry on in order.
type stage struct {
	*testing.T
	plugintest.Config
	model   *testmodel.Server
	session *plugintest.Session
}

func TestRealKimi(t *testing.T) {
	program, adapter := sandbox.Program(t, "kimi"), plugintest.Build(t, ".")
	t.Run("conformance", func(t *testing.T) {
		t.Parallel()
		conformance.Test(t, conformance.Subject{Adapter: adapter, Program: program})
	})
	t.Run("quirks", func(t *testing.T) {
		t.Parallel()
		model, err := testmodel.Start()
		if err != nil {
			t.Fatal(err)
		}
		defer model.Close()
		home := sandbox.TempDir(t)
		if err := os.WriteFile(filepath.Join(home, "config.toml"), fmt.Appendf(nil, userConfig, model.URL), 0o600); err != nil {
			t.Fatal(err)
		}
		workdir := filepath.Join(home, "link") // a resume must know it for the same folder
		if err := os.Symlink(sandbox.TempDir(t), workdir); err != nil {
			t.Fatal(err)
		}
		s := &stage{T: t, model: model, Config: plugintest.Config{
			Adapter: adapter, Program: program, Sessions: manifest.Sessions,
			Spec: plugin.Spec{Name: "kimi", Model: "mine", Workdir: workdir, Home: home},
			Env:  append(sandbox.Env(t), "KIMI_CODE_HOME="+home, "KIMI_LOOP_MAX_ATTEMPTS_PER_STEP=2"),
		}}
		s.session = plugintest.Open(t, s.Config)
		s.listsModels()
		s.slashIsText()
		s.subagentsCount()
		s.hooksBind()
		s.failuresAreInTheLog()
		s.endpointOutranksTheUser()
		s.accountNamesTheModel()
		s.forkStaysInItsFolder()
	})
}

func (s *stage) turn(prompt string) plugintest.Result {
	ctx, cancel := context.WithTimeout(s.Context(), 2*time.Minute)
	defer cancel()
	return s.session.Turn(ctx, plugin.Turn{Prompt: prompt})
}

func (s *stage) resume() {
	s.Spec.Resume = s.session.ID()
	s.session.Close()
	s.session = plugintest.Open(s.T, s.Config)
}

func (s *stage) wantFailure(got plugintest.Result, kind failure.Kind, words string) {
	s.Helper()
	if failure.KindOf(got.Err) != kind || !strings.Contains(got.Err.Error(), words) {
		s.Errorf("error %v of kind %q; want %q with %q", got.Err, failure.KindOf(got.Err), kind, words)
	}
}

func (s *stage) wantEvent(got plugintest.Result, kind plugin.EventKind, words string) {
	s.Helper()
	if !slices.ContainsFunc(got.Events, func(e plugin.Event) bool { return e.Kind == kind && strings.Contains(e.Text, words) }) {
		s.Errorf("no %s event with %q in %+v", kind, words, got.Events)
	}
}

func (s *stage) wantUsage(got plugintest.Result, model string, answers int64) {
	s.Helper()
	want := []plugin.Usage{{Model: model, Input: answers * testmodel.InputTokens, Output: answers * testmodel.OutputTokens}}
	if !slices.Equal(got.Usage, want) {
		s.Errorf("usage %+v, want %+v", got.Usage, want)
	}
}

func (s *stage) listsModels() {
	models, err := client.Models(s.Context(), manifest.Catalog, s.Env, s.Program)
	if !slices.Equal(models, []string{"mine"}) || len(s.model.Requests()) > 0 {
		s.Errorf("the models are %q, %v, after %d requests", models, err, len(s.model.Requests()))
	}
}

func (s *stage) slashIsText() {
	if got := s.turn("/tmp is full. SAY<<heard>>"); got.Answer.Text != "heard" {
		s.Fatalf("answer %q, error %v", got.Answer.Text, got.Err)
	}
}

const delegate = `CALL<<Agent {"description":"look round","prompt":"hello"}>>`

func (s *stage) subagentsCount() {
	got := s.turn(delegate)
	s.wantEvent(got, plugin.Subagent, "coder look round")
	s.wantEvent(got, plugin.SubagentEnds, "coder look round")
	s.wantUsage(got, "mock-1", 3)
	spans, _, err := s.session.Trace(s.Context())
	if outline := plugintest.Outline(spans); err != nil || !strings.Contains(outline, "agent-0 subagent coder") ||
		!strings.Contains(outline, "agent-0 llm mock-1 1000+0>100") {
		s.Errorf("error %v; want the sub-agent in the trace:\n%s", err, outline)
	}
}

func (s *stage) failuresAreInTheLog() {
	// Over ACP, this turn has a message and ends well.
	got := s.turn("SAY<<half>> RUN<<true>> FAIL<<429 slow down>>")
	s.wantFailure(got, failure.Throttled, "slow down")
	s.wantEvent(got, plugin.Notice, "attempt 2 of 2")
	s.wantUsage(got, "mock-1", 1)

	defer s.model.SetScript(testmodel.Obey)
	for status, kind := range map[int]failure.Kind{400: failure.Failed, 402: failure.Spent, 404: failure.Retired, 502: failure.Dropped} {
		s.model.SetScript(func(testmodel.Request) testmodel.Reply { return testmodel.Reply{Status: status, Text: "not now"} })
		s.wantFailure(s.turn("hello"), kind, "not now")
	}
}

func (s *stage) endpointOutranksTheUser() {
	s.Spec.Endpoint, s.Spec.Model, s.Spec.Effort = plugin.Endpoint{URL: s.model.URL, Token: "the-endpoints"}, "other", "high"
	s.resume()
	s.wantUsage(s.turn("SAY<<moved>>"), "other", 1)
	requests := s.model.Requests()
	last := requests[len(requests)-1]
	if last.Key != "the-endpoints" || last.Model != "other" || !strings.Contains(string(last.Body), `effort":"high"`) {
		s.Errorf("the request has the key %q and the model %q, and ends %s", last.Key, last.Model, last.Body[len(last.Body)-200:])
	}
	s.wantFailure(s.turn(delegate), failure.Unsupported, "[secondary_model]")
}

func (s *stage) accountNamesTheModel() {
	s.Env = append(s.Env, modelName+"=the-accounts", providerType+"=openai")
	s.Spec.Variables, s.Spec.Model, s.Spec.Effort = []string{modelName, providerType}, "", ""
	s.resume()
	s.wantUsage(s.turn("SAY<<named>>"), "the-accounts", 1)
}

func (s *stage) forkStaysInItsFolder() {
	s.Spec.Fork, s.Spec.Workdir = true, sandbox.TempDir(s.T)
	s.resume()
	s.wantFailure(s.turn("hello"), failure.Unsupported, "cannot move a conversation")
}
