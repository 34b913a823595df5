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
	"time"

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

// logPatience allows for a CLI that writes its log a while after the turn.
const logPatience = 3 * time.Second

// A diary is what the suite has asked of a conversation since it began or was forked.
type diary struct {
	before   testmodel.Tokens // what the model had served by then
	prompts  []string
	commands []string
}

func (d *diary) note(prompt string) {
	d.prompts = append(d.prompts, prompt)
	for _, rest := range strings.Split(prompt, "RUN<<")[1:] {
		command, _, _ := strings.Cut(rest, ">>")
		d.commands = append(d.commands, command)
	}
}

// traces checks the trace against the turns that have been taken so far.
func (s *stage) traces(ctx context.Context) (err error) {
	if s.session == nil {
		return skip("there is no conversation to trace")
	}
	eventually(logPatience, func() bool {
		var spans []plugin.Span
		spans, _, err = s.session.Trace(ctx)
		if err == nil {
			err = s.wantSpans(spans)
		}
		return err == nil
	})
	return err
}

func (s *stage) tracesFork(ctx context.Context) error {
	if !s.manifest.Can(plugin.CanFork) {
		return skip(fmt.Sprintf("the manifest does not declare %q", plugin.CanFork))
	}
	return s.traces(ctx)
}

func (s *stage) wantSpans(spans []plugin.Span) error {
	texts := map[plugin.SpanKind][]string{}
	var used testmodel.Tokens
	for _, span := range spans {
		if span.Start.Before(s.began.Truncate(time.Second)) || span.End.Before(span.Start) || span.End.After(time.Now()) {
			return fmt.Errorf("a %s span lasts from %s to %s, which is not within this test", span.Kind, span.Start, span.End)
		}
		texts[span.Kind] = append(texts[span.Kind], span.Text)
		if u := span.Usage; u != nil {
			used.Input += u.Input + u.CacheRead + u.CacheWrite
			used.Output += u.Output
		}
	}
	if got := texts[plugin.SpanTool]; !slices.EqualFunc(got, s.diary.commands, strings.Contains) {
		return fmt.Errorf("the trace has the tool calls %.200q; want those of %q, in order", got, s.diary.commands)
	}
	if got := texts[plugin.SpanTurn]; len(got) != len(s.diary.prompts) {
		return fmt.Errorf("the trace has the turns %.200q; want %q", got, s.diary.prompts)
	}
	if !s.modelled || !s.manifest.Can(plugin.CanCount) {
		return nil
	}
	// As in wantUsage, the CLI may have asked for more, such as a title.
	answers, now := int64(len(s.diary.prompts)+len(s.diary.commands)), s.model.Tokens()
	served := testmodel.Tokens{Input: now.Input - s.diary.before.Input, Output: now.Output - s.diary.before.Output}
	if !within(used, answers, served) {
		return fmt.Errorf("the trace has %d input and %d output tokens; the model served %d and %d", used.Input, used.Output, served.Input, served.Output)
	}
	return nil
}
