package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/host/client"
	"hmz.local/sdk/plugin/internal/harness"
)

// loop writes a script that adds to the file name ten times a second, and
// returns the directive that runs it. It ends when release removes it.
func (s *stage) loop(name string) (directive string, release func(), err error) {
	script := name + ".sh"
	err = os.WriteFile(s.path(script), fmt.Appendf(nil, "while [ -e %s ]; do echo >>%s; sleep 0.1; done\n", script, name), 0o600)
	return "RUN<<sh " + script + ">>", func() { _ = os.Remove(s.path(script)) }, err
}

func (s *stage) steers(ctx context.Context) error {
	sign, last := word("busy"), word("steered")
	run, release, err := s.loop(sign)
	if err != nil {
		return err
	}
	defer release()
	var refusal error
	got, err := s.during(ctx, run, sign, func(func()) {
		// A CLI may acknowledge the words only once its command has ended.
		defer time.AfterFunc(2*time.Second, release).Stop()
		refusal = s.session.Steer(ctx, "SAY<<"+last+">>")
		release()
	})
	if err := cmp.Or(err, refusal, wantAnswer(got, last), wantEvent(got, plugin.Took, last)); err != nil {
		return err
	}
	if s.session.Steer(ctx, "SAY<<too late>>") == nil {
		return errors.New("a steer was accepted with no turn running")
	}
	return nil
}

func (s *stage) interruptsCommand(ctx context.Context) error {
	beats := word("beats")
	run, release, err := s.loop(beats)
	if err != nil {
		return err
	}
	defer release()
	got, err := s.during(ctx, run, beats, func(interrupt func()) { interrupt() })
	if err := cmp.Or(err, s.wantInterrupted(got)); err != nil {
		return err
	}
	stopped := eventually(5*time.Second, func() bool {
		before, _ := os.ReadFile(s.path(beats))
		time.Sleep(400 * time.Millisecond)
		after, _ := os.ReadFile(s.path(beats))
		return len(before) == len(after)
	})
	if !stopped {
		return errors.New("the agent's command runs on after the interrupt")
	}
	return s.goesOn(ctx)
}

// interruptsSilence interrupts a turn whose model has fallen silent, as the watchdog would, and then checks that the
// conversation goes on.
func (s *stage) interruptsSilence(ctx context.Context) error {
	got, err := s.duringSilence(ctx, func(interrupt func()) { interrupt() })
	if err := cmp.Or(err, s.wantInterrupted(got)); err != nil {
		return err
	}
	return s.remembers(ctx)
}

func (s *stage) wantInterrupted(got harness.Result) error {
	if got.Err == nil {
		return fmt.Errorf("an interrupted turn ended with %s; want a failure", describe(got))
	}
	if !s.session.Usable() {
		return fmt.Errorf("the CLI did not survive the interrupt; the turn must end within %s", client.InterruptGrace)
	}
	return nil
}
