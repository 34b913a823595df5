package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/host/client"
	"hmz.local/sdk/plugin/plugintest"
	"hmz.local/sdk/plugin/wire"
)

// The test binary is also the adapter under test.
func TestMain(m *testing.M) {
	if os.Getenv(wire.LifelineEnv) == "" {
		os.Exit(m.Run())
	}
	plugin.Serve(plugin.Manifest{Name: "test", Version: "1.0.0"}, func(_ context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
		if spec.Resume == "unknown" {
			return nil, failure.New(failure.Lost, "no such conversation")
		}
		return puppet{host}, nil
	})
}

// A puppet does what its prompt's first word says.
type puppet struct{ host plugin.Host }

func (p puppet) Turn(ctx context.Context, turn plugin.Turn) (plugin.Answer, error) {
	verb, rest, _ := strings.Cut(turn.Prompt, " ")
	switch verb {
	case "cat":
		return p.cat(ctx, rest)
	case "flood":
		for i := range 5000 {
			p.host.Emit(plugin.Event{Kind: plugin.Text, Text: fmt.Sprint(i)})
		}
	case "repeat":
		for _, text := range []string{"before", rest, "after"} {
			p.host.Emit(plugin.Event{Kind: plugin.Text, Text: text})
		}
		return plugin.Answer{Text: rest}, nil
	case "limited":
		p.host.Spend(plugin.Usage{Output: 1})
		p.host.Spend(plugin.Usage{Output: 7, Cost: new(0.5)})
		return plugin.Answer{}, &failure.Error{Kind: failure.Spent, Message: "bad \xff byte", ResetAt: time.Unix(99, 0)}
	case "ask":
		answer, err := p.host.Ask(ctx, plugin.Question{Text: rest})
		return plugin.Answer{Text: answer}, err
	case "env":
		return plugin.Answer{Text: os.Getenv(rest)}, nil
	case "wait", "stuck":
		p.host.Emit(plugin.Event{Kind: plugin.Notice})
		if <-ctx.Done(); verb == "stuck" {
			select {}
		}
		return plugin.Answer{}, ctx.Err()
	case "panic":
		panic("a bug")
	case "crash":
		go panic("last words")
		select {}
	}
	return plugin.Answer{Text: "done"}, nil
}

func (p puppet) cat(ctx context.Context, text string) (plugin.Answer, error) {
	process, err := p.host.Start(ctx, plugin.Command{Args: []string{"-c", "cat; echo $WORD >&2; exit 3"}, Env: map[string]string{"WORD": "bye"}})
	if err != nil {
		return plugin.Answer{}, err
	}
	go func() {
		_, _ = io.WriteString(process, text)
		_ = process.CloseInput()
	}()
	echoed, err := io.ReadAll(process)
	return plugin.Answer{Text: string(echoed), Value: fmt.Append(nil, process.Wait())}, err
}

func open(t *testing.T, spec plugin.Spec) *plugintest.Session {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return plugintest.Open(t, plugintest.Config{
		Adapter: self, Program: "/bin/sh", Env: []string{"PATH=/usr/bin:/bin"}, Spec: spec,
		Answer: func(q plugin.Question) string { return "about " + q.Text },
	})
}

func turn(t *testing.T, s *plugintest.Session, prompt string) plugintest.Result {
	return s.Turn(t.Context(), plugin.Turn{Prompt: prompt})
}

func TestProcessStreamsCrossWhole(t *testing.T) {
	s, text := open(t, plugin.Spec{}), strings.Repeat("0123456789", 1<<20)
	got := turn(t, s, "cat "+text)
	if got.Err != nil || got.Answer.Text != text || string(got.Answer.Value) != "{3 bye\n}" {
		t.Errorf("got %d bytes, exit %s, %v", len(got.Answer.Text), got.Answer.Value, got.Err)
	}
	if s.Usable() {
		t.Error("a session whose processes have all exited is still usable")
	}
}

func TestEventsComeInOrderBeforeTheOutcome(t *testing.T) {
	events := turn(t, open(t, plugin.Spec{}), "flood").Events
	if len(events) != 5000 {
		t.Fatalf("got %d events", len(events))
	}
	for i, event := range events {
		if event.Text != fmt.Sprint(i) {
			t.Fatalf("event %d is %q", i, event.Text)
		}
	}
}

func TestFailureKeepsKindResetAndUsage(t *testing.T) {
	got := turn(t, open(t, plugin.Spec{}), "limited")
	if want := (failure.Error{Kind: failure.Spent, Message: "bad \uFFFD byte", ResetAt: time.Unix(99, 0)}); *failure.From(got.Err) != want {
		t.Errorf("got %+v", failure.From(got.Err))
	}
	if len(got.Usage) != 1 || got.Usage[0].Output != 7 || *got.Usage[0].Cost != 0.5 {
		t.Errorf("usage is %+v", got.Usage)
	}
}

func TestQuestionIsAnswered(t *testing.T) {
	if got := turn(t, open(t, plugin.Spec{}), "ask tea"); got.Answer.Text != "about tea" {
		t.Errorf("got %+v", got)
	}
}

func TestAdapterGetsNoKey(t *testing.T) {
	t.Setenv("SOME_API_KEY", "secret")
	if got := turn(t, open(t, plugin.Spec{}), "env SOME_API_KEY"); got.Err != nil || got.Answer.Text != "" {
		t.Errorf("got %+v", got)
	}
}

func TestInterrupt(t *testing.T) {
	for prompt, usable := range map[string]bool{"wait": true, "stuck": false} {
		t.Run(prompt, func(t *testing.T) {
			t.Parallel()
			s, enough := open(t, plugin.Spec{}), errors.New("enough")
			ctx, cancel := context.WithCancelCause(t.Context())
			go func() {
				_ = s.WaitFor(ctx, plugin.Notice)
				cancel(enough)
			}()
			if got := s.Turn(ctx, plugin.Turn{Prompt: prompt}); !errors.Is(got.Err, enough) || s.Usable() != usable {
				t.Errorf("got %v, usable %v", got.Err, s.Usable())
			}
		})
	}
}

func TestSteeringNeedsASteerer(t *testing.T) {
	s := open(t, plugin.Spec{})
	turn(t, s, "hello")
	if err := s.Steer(t.Context(), "left"); failure.KindOf(err) != failure.Unsupported {
		t.Errorf("got %v", err)
	}
}

func TestSessionsThatCannotGoOn(t *testing.T) {
	for _, c := range []struct {
		resume, prompt, says string
		kind                 failure.Kind
	}{
		{"unknown", "hello", "no such conversation", failure.Lost},
		{"", "panic", "hmz-plugin-test panicked: a bug", failure.Adapter},
		{"", "crash", "crashed: panic: last words", failure.Adapter},
	} {
		s := open(t, plugin.Spec{Resume: c.resume})
		if err := turn(t, s, c.prompt).Err; failure.KindOf(err) != c.kind || !strings.Contains(err.Error(), c.says) || s.Usable() {
			t.Errorf("%s: got %v, usable %v", c.prompt, err, s.Usable())
		}
	}
}

func TestLaunchOfAnImpostorFailsByNameAndLeavesNothing(t *testing.T) {
	path, private := filepath.Join(t.TempDir(), "hmz-plugin-odd"), t.TempDir()
	if err := os.WriteFile(path, []byte("#!/bin/sh\necho '1|9|unix|/nowhere|grpc'\nexec sleep 60\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	_, err := client.Launch(t.Context(), path, private)
	if failure.KindOf(err) != failure.Adapter || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v", err)
	}
	if left, _ := os.ReadDir(private); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestParseManifest(t *testing.T) {
	for printed, fault := range map[string]string{
		`{"name":"a","version":"1","protocol":1,"new_field":true}`: "",
		`{"name":["of another shape"],"protocol":2}`:               "speaks adapter protocol 2",
		`{"name":"a","version":"1"}`:                               "no protocol",
		`usage: a [options]`:                                       "printed no manifest",
	} {
		_, err := client.ParseManifest([]byte(printed))
		if (err == nil) != (fault == "") || err != nil && !strings.Contains(err.Error(), fault) {
			t.Errorf("%s: got %v, want %q", printed, err, fault)
		}
	}
}
