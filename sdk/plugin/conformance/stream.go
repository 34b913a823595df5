package conformance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/host/client"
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
