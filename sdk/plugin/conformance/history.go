package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/testmodel"
)

// remembers checks that the model gets the old messages, and hmz only the new.
func (s *stage) remembers(ctx context.Context) error {
	forgot := errors.New("the agent no longer has the conversation's first prompt")
	if !s.modelled {
		got := s.turn(ctx, "HISTORY<<>>")
		if got.Err == nil && !strings.Contains(got.Answer.Text, opening) {
			return forgot
		}
		return got.Err
	}
	before, last := s.model.Tokens(), word("new")
	s.model.SetScript(func(testmodel.Request) testmodel.Reply { return testmodel.Reply{Text: last} })
	defer s.model.SetScript(testmodel.Obey)
	got, err := s.say(ctx, last)
	switch {
	case err != nil:
		return err
	case !slices.ContainsFunc(s.model.Requests(), func(r testmodel.Request) bool {
		return r.Said(testmodel.User, last) && r.Said(testmodel.User, opening)
	}):
		return forgot
	case emitted(got, plugin.Text, opening):
		return errors.New("a message of an earlier turn was emitted again")
	}
	if s.id != "" { // in a new process, which may report its history's tokens
		return s.wantUsage(got, 1, before)
	}
	return nil
}

func (s *stage) namesSessionFiles(context.Context) error {
	if len(s.manifest.Sessions) == 0 {
		return skip("the manifest names none")
	}
	s.hangUp()
	for _, pattern := range plugin.SessionPatterns(s.manifest.Sessions, s.id) {
		if found, _ := fs.Glob(os.DirFS(s.config.Spec.Home), pattern); len(found) > 0 {
			return nil
		}
	}
	return fmt.Errorf("nothing under the CLI's home matches %q for the id %q", s.manifest.Sessions, s.id)
}

func (s *stage) resumes(ctx context.Context) error {
	s.hangUp()
	if s.id == "" {
		return errors.New("the adapter never gave the conversation's id")
	}
	if err := s.remembers(ctx); err != nil {
		return err
	}
	if id := s.session.ID(); id != "" && id != s.id {
		return fmt.Errorf("the conversation %q came back as %q", s.id, id)
	}
	return nil
}

func (s *stage) forks(ctx context.Context) error {
	s.hangUp()
	s.config.Spec.Resume, s.config.Spec.Fork = s.id, true
	s.diary = diary{before: s.model.Tokens()}
	defer func() { s.config.Spec.Resume, s.config.Spec.Fork = "", false }()
	if err := s.remembers(ctx); err != nil {
		return err
	}
	if cmp.Or(s.session.ID(), s.id) == s.id {
		return errors.New("the fork has no id of its own")
	}
	return nil
}

func (s *stage) failsAsLost(ctx context.Context) error {
	s.config.Spec.Resume = "0199a3c0-7e57-7e57-8e57-000000000000"
	return wantFailure(s.turn(ctx, "SAY<<found>>"), failure.Lost, "")
}
