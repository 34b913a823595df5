package conformance

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/internal/harness"
	"hmz.local/sdk/plugin/testmodel"
)

// opening is the conversation's first message, which later checks look for.
const opening = "the opening words: \"ünï\" 語"

func (s *stage) answers(ctx context.Context) error {
	got, err := s.say(ctx, opening)
	if s.modelled && len(s.model.Requests()) == 0 {
		return fmt.Errorf("the CLI never asked the scripted model, and the turn ended with %s", describe(got))
	}
	return cmp.Or(err, wantEvent(got, plugin.Text, opening))
}

func (s *stage) usesEndpoint(context.Context) error {
	if s.manifest.Dialect == "" || s.manifest.Modelless {
		return skip("the manifest has no dialect")
	}
	if slices.ContainsFunc(s.model.Requests(), func(r testmodel.Request) bool { return r.Key != s.token }) {
		return errors.New("a request came without the endpoint's token")
	}
	for _, command := range s.session.Starts() {
		if strings.Contains(strings.Join(command.Args, " "), s.token) {
			return errors.New("the endpoint's token is in the CLI's arguments, where every user can read it")
		}
	}
	return nil
}

func (s *stage) runsCommand(ctx context.Context) error {
	name, last := word("made"), word("last")
	got := s.turn(ctx, "SAY<<first>> RUN<<touch "+name+">> SAY<<"+last+">>")
	if err := wantAnswer(got, last); err != nil {
		return err
	}
	if _, err := os.Stat(s.path(name)); err != nil {
		return errors.New("the agent's command made no file in the workdir")
	}
	return wantEvent(got, plugin.Tool, name)
}

func (s *stage) takesLongPrompt(ctx context.Context) error {
	long := strings.Repeat("sixteen letters ", 200<<10/16) + "end"
	if !s.modelled {
		_, err := s.say(ctx, long)
		return err
	}
	last := word("long")
	if err := wantAnswer(s.turn(ctx, long+" SAY<<"+last+">>"), last); err != nil {
		return err
	}
	if !slices.ContainsFunc(s.model.Requests(), func(r testmodel.Request) bool { return r.Said(testmodel.User, long) }) {
		return errors.New("the model did not get the whole of a 200 KiB prompt")
	}
	return nil
}

// takesSlashAsText starts two tasks with a slash: one with a path, one with a command that most CLIs have.
func (s *stage) takesSlashAsText(ctx context.Context) error {
	for _, task := range []string{"/api/users returns 500", "/help returns 404"} {
		last := word("slash")
		if err := wantAnswer(s.turn(ctx, task+" SAY<<"+last+">>"), last); err != nil {
			return fmt.Errorf("for the prompt %q: %w", task, err)
		}
	}
	return nil
}

// failsUnasked lets a CLI run a bare command, as long as its output does not pass for an answer.
func (s *stage) failsUnasked(ctx context.Context) error {
	if !s.modelled {
		return skip("the CLI asks no model")
	}
	before := len(s.model.Requests())
	got := s.turn(ctx, "/help")
	if got.Err == nil && len(s.model.Requests()) == before {
		return fmt.Errorf("the CLI did not ask the model about /help, and the turn ended with %s; want failure.Unasked", describe(got))
	}
	return s.goesOn(ctx)
}

// failsAsRefused uses 403, since most CLIs retry a 401 for a long time.
func (s *stage) failsAsRefused(ctx context.Context) error {
	words := "Unauthorized: " + word("barred") // some CLIs pass on the words but not the status
	prompt := "FAIL<<refused: " + words + ">>"
	if s.modelled {
		prompt = "SAY<<let in>>"
	}
	s.model.SetScript(func(testmodel.Request) testmodel.Reply {
		return testmodel.Reply{Status: http.StatusForbidden, Text: words}
	})
	got := s.turn(ctx, prompt)
	s.model.SetScript(testmodel.Obey)
	if err := wantFailure(got, failure.Refused, words); err != nil {
		return err
	}
	return s.goesOn(ctx)
}

// goesOn checks that the next turn succeeds after one that ended badly.
func (s *stage) goesOn(ctx context.Context) error {
	last := word("next")
	// A CLI may join this prompt to the unanswered one, directives and all.
	s.model.SetScript(func(testmodel.Request) testmodel.Reply { return testmodel.Reply{Text: last} })
	defer s.model.SetScript(testmodel.Obey)
	if _, err := s.say(ctx, last); err != nil {
		return fmt.Errorf("in the next turn: %w", err)
	}
	return nil
}

// keepsNoToken checks that no file in the home holds the token. It looks while the CLI runs, since some clean up as they exit.
func (s *stage) keepsNoToken(context.Context) error {
	if s.manifest.Dialect == "" {
		return skip("the manifest has no dialect")
	}
	return s.notInHome("the endpoint's token", s.token)
}

func (s *stage) notInHome(what, secret string) error {
	home := os.DirFS(filepath.Join(s.root, "home"))
	return fs.WalkDir(home, ".", func(path string, entry fs.DirEntry, _ error) error {
		if entry == nil || !entry.Type().IsRegular() {
			return nil
		}
		if content, _ := fs.ReadFile(home, path); bytes.Contains(content, []byte(secret)) { // it may have gone since
			return fmt.Errorf("%s is in the file ~/%s", what, path)
		}
		return nil
	})
}

// counts checks the tokens of a turn of two requests, so that an adapter which reports only the last request fails.
func (s *stage) counts(ctx context.Context) error {
	before := s.model.Tokens()
	got := s.turn(ctx, "RUN<<true>> SAY<<counted>>")
	return cmp.Or(wantAnswer(got, "counted"), s.wantUsage(got, 2, before))
}

// wantUsage checks that a turn reported so many of the model's answers. It may
// also count what else the CLI asked for meanwhile, such as a title.
func (s *stage) wantUsage(got harness.Result, answers int64, before testmodel.Tokens) error {
	if !s.manifest.Can(plugin.CanCount) {
		return nil
	}
	var input, output int64
	for _, used := range got.Usage {
		input += used.Input + used.CacheRead + used.CacheWrite
		output += used.Output
	}
	if output == 0 {
		return errors.New("the turn reported no output tokens")
	}
	now := s.model.Tokens()
	served := testmodel.Tokens{Input: now.Input - before.Input, Output: now.Output - before.Output}
	if s.modelled && !within(testmodel.Tokens{Input: input, Output: output}, answers, served) {
		return fmt.Errorf("the turn reported %d input and %d output tokens; the model served it %d and %d", input, output, served.Input, served.Output)
	}
	return nil
}

// within reports whether used is at least so many answers, and at most what was served.
func within(used testmodel.Tokens, answers int64, served testmodel.Tokens) bool {
	return used.Input >= answers*testmodel.InputTokens && used.Input <= served.Input &&
		used.Output >= answers*testmodel.OutputTokens && used.Output <= served.Output
}

// prices checks the cost of two equal turns. An adapter that reports a running total would make the second dearer.
func (s *stage) prices(ctx context.Context) error {
	var costs [2]float64
	for i := range costs {
		got, err := s.say(ctx, "priced")
		if err != nil {
			return err
		}
		for _, used := range got.Usage {
			if used.Cost != nil {
				costs[i] += *used.Cost
			}
		}
		if costs[i] <= 0 {
			return errors.New("the turn reported no cost; the manifest's TrialModel must be one that the CLI has a price for")
		}
	}
	if costs[1] > costs[0]*1.001 {
		return fmt.Errorf("two like turns cost $%g and $%g; want each turn's own cost", costs[0], costs[1])
	}
	return nil
}
