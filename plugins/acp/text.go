package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

const (
	// maxArgument is the most that Linux passes in one argument.
	maxArgument = 128<<10 - 1
	// maxAnswer keeps a CLI that prints without end from filling the memory.
	maxAnswer = 64 << 20
	// maxQuoted is how much of a failed CLI's output goes into the failure.
	maxQuoted = 4 << 10
)

// A textSession drives a CLI that takes a prompt and prints an answer. Each turn is a new
// process that remembers nothing, so hmz puts the conversation so far into the prompt.
type textSession struct {
	host     plugin.Host
	name     string
	args     []string
	promptAt int // the prompt's index in args, or -1 if it goes to the standard input
}

func openText(host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
	switch {
	case len(spec.MCP) > 0:
		return nil, failure.New(failure.Unsupported, "%s only prints an answer, so it cannot be given tools; use another CLI for this role", spec.Name)
	case spec.Model != "" && !spec.Text.Has(plugin.ModelPlaceholder):
		return nil, failure.New(failure.Unsupported, `%s takes no model; leave it out, or add "{model}" to clis.%[1]s.command in the settings`, spec.Name)
	}
	s := &textSession{host: host, name: spec.Name, promptAt: -1}
	fill := strings.NewReplacer(plugin.ModelPlaceholder, spec.Model, plugin.EffortPlaceholder, spec.Effort)
	for _, group := range spec.Text.Args {
		lacksModel := spec.Model == "" && group.Has(plugin.ModelPlaceholder)
		lacksEffort := spec.Effort == "" && group.Has(plugin.EffortPlaceholder)
		switch {
		case group.Optional && (lacksModel || lacksEffort):
			continue
		case lacksModel:
			return nil, failure.New(failure.Unsupported, "the command of %s needs a model; write %[1]s/MODEL", spec.Name)
		case lacksEffort:
			return nil, failure.New(failure.Unsupported, "the command of %s needs an effort; write %[1]s/MODEL:EFFORT", spec.Name)
		}
		for _, word := range group.Words {
			if word == plugin.PromptPlaceholder {
				s.promptAt = len(s.args)
			}
			s.args = append(s.args, fill.Replace(word))
		}
	}
	// The CLI has no name for the conversation, but hmz needs one to carry it to a fallback or a resumed run.
	host.Identify(cmp.Or(spec.Resume, strings.ToLower(rand.Text())))
	return s, nil
}

// Resumable implements [plugin.Resumer].
func (*textSession) Resumable() bool { return true }

func (s *textSession) Turn(ctx context.Context, turn plugin.Turn) (plugin.Answer, error) {
	args, input, err := s.commandFor(turn.Prompt)
	if err != nil {
		return plugin.Answer{}, err
	}
	process, err := s.host.Start(ctx, plugin.Command{Args: args})
	if err != nil {
		return plugin.Answer{}, err
	}
	defer context.AfterFunc(ctx, process.Stop)()
	go func() {
		// A CLI may exit before it has read everything. Its status then says how it went.
		_, _ = io.WriteString(process, input)
		_ = process.CloseInput()
	}()
	printed, err := io.ReadAll(io.LimitReader(process, maxAnswer+1))
	if len(printed) > maxAnswer {
		process.Stop()
		err = failure.New(failure.Failed, "%s printed more than %d MiB", s.name, maxAnswer>>20)
	}
	exit := process.Wait()
	if ctx.Err() != nil {
		return plugin.Answer{}, ctx.Err()
	}
	if err != nil {
		return plugin.Answer{}, err
	}
	return s.answer(string(printed), exit)
}

// commandFor returns the arguments and the standard input that give the CLI prompt as plain text.
func (s *textSession) commandFor(prompt string) (args []string, input string, err error) {
	if strings.HasPrefix(strings.TrimSpace(prompt), "/") {
		prompt = "\u200b" + prompt // or the CLI could take it for one of its commands
	}
	if s.promptAt < 0 {
		return s.args, prompt, nil
	}
	if strings.HasPrefix(prompt, "-") && !slices.Contains(s.args[:s.promptAt], "--") {
		prompt = " " + prompt // or the CLI could take it for an option
	}
	const advice = `remove "{prompt}" from clis.%[1]s.command in the settings, so that it goes to the standard input`
	if len(prompt) > maxArgument {
		return nil, "", failure.New(failure.Unsupported, "the prompt for %[1]s has %[2]d bytes, and an argument holds only 128 KiB; "+advice, s.name, len(prompt))
	}
	if strings.ContainsRune(prompt, 0) {
		return nil, "", failure.New(failure.Unsupported, "the prompt for %[1]s has a NUL byte, which no argument can hold; "+advice, s.name)
	}
	args = slices.Clone(s.args)
	args[s.promptAt] = prompt
	return args, "", nil
}

// answer judges a process that has ended by itself.
func (s *textSession) answer(printed string, exit plugin.Exit) (plugin.Answer, error) {
	text := strings.TrimRight(printed, "\r\n")
	stderr := strings.TrimSpace(exit.Stderr)
	switch {
	case exit.Status != 0:
		if stderr == "" && len(text) <= maxQuoted {
			exit.Stderr = text // some CLIs print their errors as they would an answer
		}
		return plugin.Answer{}, exit.Failure(s.name)
	case strings.TrimSpace(text) == "" && stderr != "":
		return plugin.Answer{}, failure.New(failure.Classify(0, stderr), "%s printed no answer: %s", s.name, stderr)
	case strings.TrimSpace(text) == "":
		return plugin.Answer{}, failure.New(failure.Failed, "%s printed no answer", s.name)
	}
	s.host.Emit(plugin.Event{Kind: plugin.Text, Text: text})
	return plugin.Answer{Text: text}, nil
}
