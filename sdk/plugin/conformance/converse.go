package conformance

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/internal/harness"
	"hmz.local/sdk/plugin/testmodel"
)

// connect opens a session unless there is a usable one. As hmz would, it resumes the conversation if the adapter can.
func (s *stage) connect(ctx context.Context) (err error) {
	if s.session != nil && s.session.Usable() {
		return nil
	}
	s.hangUp()
	config := s.config
	if config.Spec.Resume == "" && s.manifest.Can(plugin.CanResume) {
		config.Spec.Resume = s.id
	}
	s.session, err = harness.Open(ctx, config)
	return err
}

// hangUp ends the session and its processes.
func (s *stage) hangUp() {
	if s.session == nil {
		return
	}
	if s.id == "" {
		s.id = s.session.ID()
	}
	s.session.Close()
	s.session = nil
}

func (s *stage) turn(ctx context.Context, prompt string) harness.Result {
	if err := s.connect(ctx); err != nil {
		return harness.Result{Err: err}
	}
	s.diary.note(prompt)
	return s.session.Turn(ctx, plugin.Turn{Prompt: prompt})
}

// say takes a turn whose whole answer must be text.
func (s *stage) say(ctx context.Context, text string) (harness.Result, error) {
	got := s.turn(ctx, "SAY<<"+text+">>")
	return got, wantAnswer(got, text)
}

// during takes a turn, and calls act once the turn's command has made the file named sign.
func (s *stage) during(ctx context.Context, prompt, sign string, act func(interrupt func())) (harness.Result, error) {
	if err := s.connect(ctx); err != nil {
		return harness.Result{}, err
	}
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	ended := make(chan harness.Result, 1)
	go func() { ended <- s.session.Turn(ctx, plugin.Turn{Prompt: prompt}) }()
	for {
		select {
		case got := <-ended:
			return got, fmt.Errorf("the turn ended before its command ran, with %s", describe(got))
		case <-time.After(10 * time.Millisecond):
			if _, err := os.Stat(s.path(sign)); err == nil {
				act(interrupt)
				return <-ended, nil
			}
		}
	}
}

// duringSilence calls act after a message and a tool's result, when the model
// has fallen silent.
func (s *stage) duringSilence(ctx context.Context, act func(interrupt func())) (harness.Result, error) {
	sign := word("silent")
	prompt := "SAY<<half>> RUN<<touch " + sign + ">>"
	if !s.modelled {
		prompt += " HANG<<600>>"
	}
	// A real CLI is silenced by the model's script and not by HANG: if it dies before it has saved the answer, it may repeat the
	// prompt in a later turn.
	s.model.SetScript(func(request testmodel.Request) testmodel.Reply {
		reply := testmodel.Obey(request)
		if reply.Shell == "" {
			reply.Delay = 10 * time.Minute
		}
		return reply
	})
	defer s.model.SetScript(testmodel.Obey)
	return s.during(ctx, prompt, sign, func(interrupt func()) {
		asked := len(s.model.Requests())
		eventually(time.Second/2, func() bool { return !s.modelled || len(s.model.Requests()) > asked })
		act(interrupt)
	})
}

// eventually reports whether holds became true in time.
func eventually(patience time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func describe(got harness.Result) string {
	if got.Err != nil {
		return fmt.Sprintf("the failure %q (%s)", got.Err, failure.KindOf(got.Err))
	}
	return fmt.Sprintf("the answer %.200q", got.Answer.Text)
}

func wantAnswer(got harness.Result, want string) error {
	if got.Err != nil {
		return fmt.Errorf("the turn failed as %s: %w", failure.KindOf(got.Err), got.Err)
	}
	if strings.TrimSpace(got.Answer.Text) != want {
		return fmt.Errorf("got %s; want %.200q", describe(got), want)
	}
	return nil
}

func wantFailure(got harness.Result, kind failure.Kind, words string) error {
	switch {
	case failure.KindOf(got.Err) == failure.Unsupported:
		return got.Err
	case failure.KindOf(got.Err) != kind:
		return fmt.Errorf("got %s; want a failure of the kind %s", describe(got), kind)
	case !strings.Contains(got.Err.Error(), words):
		return fmt.Errorf("got %s; want the CLI's words %q in it", describe(got), words)
	}
	return nil
}

func emitted(got harness.Result, kind plugin.EventKind, words string) bool {
	return slices.ContainsFunc(got.Events, func(e plugin.Event) bool { return e.Kind == kind && strings.Contains(e.Text, words) })
}

func wantEvent(got harness.Result, kind plugin.EventKind, words string) error {
	if !emitted(got, kind, words) {
		return fmt.Errorf("no %s event holds %q", kind, words)
	}
	return nil
}
