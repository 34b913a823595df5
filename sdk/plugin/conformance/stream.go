package conformance

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/host/client"
	"hmz.local/sdk/plugin/internal/harness"
)

// novelty opens a record that no adapter knows, be its protocol JSON-RPC or not.
const novelty = `{"jsonrpc":"2.0","type":"novelty","method":"_novelty"`

// despite takes a turn with lines slipped into the CLI's output, and checks that it still succeeds.
func (s *stage) despite(ctx context.Context, lines string) error {
	s.tamper.inject(lines)
	_, err := s.say(ctx, word("whole"))
	if unsent := s.tamper.inject(""); unsent != "" && err == nil {
		return skip("the CLI does not write JSON lines")
	}
	return err
}

func (s *stage) skipsRubbish(ctx context.Context) error {
	return s.despite(ctx, "Warning: not JSON\n\n[1]\nnull\n{\"torn\":\"\n\xff\xfe\x00\r\n"+novelty+"}\r\n")
}

func (s *stage) readsHugeLine(ctx context.Context) error {
	return s.despite(ctx, novelty+`,"params":{"output":"`+strings.Repeat("x", 70e6)+"\"}}\n")
}

func (s *stage) declinesUnknownRequest(ctx context.Context) error {
	const methodNotFound = -32601
	if !s.tamper.sawRPC.Load() {
		return skip("the CLI does not speak JSON-RPC")
	}
	if err := s.despite(ctx, novelty+`,"id":"`+strayID+`","params":{}}`+"\n"); err != nil {
		return err
	}
	if !eventually(3*time.Second, func() bool { return s.tamper.reply.Load() != nil }) {
		return errors.New("the request got no reply, and a CLI would wait for ever")
	}
	var reply struct{ Error struct{ Code int } }
	if line := *s.tamper.reply.Load(); json.Unmarshal(line, &reply) != nil || reply.Error.Code != methodNotFound {
		return fmt.Errorf("got the reply %.200q; want the error %d", line, methodNotFound)
	}
	return nil
}

func (s *stage) reportsDeath(ctx context.Context) error {
	defer s.hangUp()
	got, err := s.duringSilence(ctx, func(func()) { s.tamper.sever(io.EOF) })
	if err != nil {
		return err
	}
	return wantFailure(got, failure.Killed, lastWords)
}

func (s *stage) reportsBrokenStream(ctx context.Context) error {
	defer s.hangUp()
	got, err := s.duringSilence(ctx, func(func()) { s.tamper.sever(io.ErrUnexpectedEOF) })
	switch {
	case err != nil:
		return err
	case ctx.Err() != nil:
		return errors.New("the turn did not end when the CLI's output broke off")
	case got.Err == nil:
		return fmt.Errorf("the CLI's output broke off, and the turn ended with %s; want a failure", describe(got))
	}
	return nil
}

// timesOutHandshake puts a program that never answers in the CLI's place.
func (s *stage) timesOutHandshake(ctx context.Context) error {
	const patience, limit = 200 * time.Millisecond, 5 * time.Second
	var mute mute
	s.config.Spec.Patience = patience
	s.config.Start = func(argv []string, _ string, _ []string) (client.Process, error) {
		return mute.start(argv), nil
	}
	if err := s.connect(ctx); err != nil {
		return err
	}
	turnCtx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	prompt := word("unheard")
	got := s.turn(turnCtx, prompt)
	switch {
	case turnCtx.Err() == nil:
		return wantFailure(got, failure.Timeout, "")
	case slices.ContainsFunc(mute.heard(), func(text string) bool { return strings.Contains(text, prompt) }):
		return skip("the adapter waits for nothing before the prompt")
	}
	return fmt.Errorf("the adapter still waited for a silent CLI after %s, with a Spec.Patience of %s; use Spec.SetUp", limit, patience)
}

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
