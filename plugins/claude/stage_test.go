package main

import (
	"context"
	"errors"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/plugintest"
	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

func TestMain(m *testing.M) { sandbox.Main(m) }

// A stage is the built adapter, a CLI, and a fresh home, workdir and model.
type stage struct {
	*testing.T
	plugintest.Config
	ctx   context.Context
	model *testmodel.Server
}

// play runs each scene on a stage of its own.
func play(t *testing.T, program string, scenes map[string]func(*stage)) {
	adapter := plugintest.Build(t, ".")
	for name, scene := range scenes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			model, err := testmodel.Start()
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(model.Close)
			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
			defer cancel()
			home := sandbox.TempDir(t)
			scene(&stage{T: t, ctx: ctx, model: model, Config: plugintest.Config{
				Adapter:  adapter,
				Program:  program,
				Sessions: manifest.Sessions,
				Spec:     plugin.Spec{Workdir: sandbox.TempDir(t), Home: home, Root: os.Geteuid() == 0},
				Env: append(sandbox.Env(t), "CLAUDE_CONFIG_DIR="+home, "CLAUDE_CODE_MAX_RETRIES=0",
					"ANTHROPIC_BASE_URL="+model.URL, "ANTHROPIC_API_KEY=made-up"),
			}})
		})
	}
}

func (s *stage) open() *plugintest.Session { return plugintest.Open(s.T, s.Config) }

func (s *stage) turn(session *plugintest.Session, prompt string) plugintest.Result {
	return session.Turn(s.ctx, plugin.Turn{Prompt: prompt})
}

// begin starts a turn, and returns ways to wait for it and to interrupt it.
func (s *stage) begin(session *plugintest.Session, prompt string) (wait func() plugintest.Result, interrupt func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	results := make(chan plugintest.Result, 1)
	go func() { results <- session.Turn(ctx, plugin.Turn{Prompt: prompt}) }()
	return func() plugintest.Result { return <-results }, cancel
}

func (s *stage) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *stage) until(what string, holds func() bool) {
	s.Helper()
	for !holds() {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-s.ctx.Done():
			s.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (s *stage) lastRequest() testmodel.Request {
	requests := s.model.Requests()
	return requests[len(requests)-1]
}

func (s *stage) wantAnswer(got plugintest.Result, want string) {
	s.Helper()
	if got.Err != nil || got.Answer.Text != want {
		s.Fatalf("answer %.200q, error %v; want %q", got.Answer.Text, got.Err, want)
	}
}

func (s *stage) wantFailure(got plugintest.Result, kind failure.Kind, words string) {
	s.Helper()
	if failure.KindOf(got.Err) != kind || !strings.Contains(got.Err.Error(), words) {
		s.Errorf("error %v of kind %q; want %q with %q", got.Err, failure.KindOf(got.Err), kind, words)
	}
}

func (s *stage) wantInterrupted(got plugintest.Result) {
	s.Helper()
	if !errors.Is(got.Err, context.Canceled) {
		s.Errorf("answer %q, error %v; want the context's error", got.Answer.Text, got.Err)
	}
}

func (s *stage) wantEvent(got plugintest.Result, kind plugin.EventKind, words string) plugin.Event {
	s.Helper()
	i := slices.IndexFunc(got.Events, func(e plugin.Event) bool { return e.Kind == kind && strings.Contains(e.Text, words) })
	if i < 0 {
		s.Fatalf("no %s event with %q in %+v", kind, words, got.Events)
	}
	return got.Events[i]
}

func (s *stage) wantStarts(session *plugintest.Session, want int) {
	s.Helper()
	if got := len(session.Starts()); got != want {
		s.Errorf("claude was started %d times, want %d", got, want)
	}
}

// wantUsage checks that a turn paid for so many of the model's answers.
func (s *stage) wantUsage(got plugintest.Result, answers int64) {
	s.Helper()
	const price = 0.006 // of one answer, from the tested claude's default model
	var models []plugin.Usage
	for _, used := range got.Usage {
		used.Prompt = 0 // so that a model's entries add up to one
		models = plugin.AddUsage(models, used)
	}
	if len(models) != 1 || models[0].Cost == nil {
		s.Fatalf("usage %+v, want one model with a cost", got.Usage)
	}
	used := models[0]
	if used.Input != answers*testmodel.InputTokens || used.Output != answers*testmodel.OutputTokens ||
		math.Abs(*used.Cost-price*float64(answers)) > 1e-9 {
		s.Errorf("usage %+v at $%v, want that of %d answers", used, *used.Cost, answers)
	}
}
