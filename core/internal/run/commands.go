package run

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/record/excerpt"
	"hmz.local/sdk/plugin/failure"
)

// How much of a command's output goes into the stream.
const (
	shownBytes = 16 << 10
	shownLines = 400
)

func (w *world) exec(ctx context.Context, id string, env *environment.Environment, e *effect.Exec) error {
	command, shown := environment.Command{Argv: e.Argv, Vars: e.Vars, Timeout: e.Timeout, Trusted: e.Trusted != ""}, showArgv(e.Argv)
	if len(e.Argv) == 0 {
		command.Argv, shown = environment.Script(e.Script), e.Script
	}
	run := env.Exec
	if e.Verify != nil {
		shown, run = "verify: "+shown, func(ctx context.Context, command environment.Command) (environment.Output, error) {
			return w.verify(ctx, id, env, command, e.Verify)
		}
	}
	if command.Trusted {
		w.stream.note(fmt.Sprintf("the trusted command %s runs outside the fence", e.Trusted))
	}
	began, step := time.Now(), w.stream.NextStep()
	w.stream.steps.number(id, step)
	w.stream.Emit(event.Event{At: began, Kind: event.Runs, Text: shown, Step: step})

	output, err := run(ctx, command)
	if err != nil {
		output.Status = effect.StatusCut
	}
	learnCommand(w.stream.masker, env, e, output.Stdout)
	result := effect.NewExecResult(output.Status, output.Stdout, output.Stderr, output.Fence)
	if effect.HasResult(e, err) {
		e.Result = result
	}

	now := time.Now()
	events := []event.Event{{
		At: now, Kind: event.Ran, Text: shownPart(result, w.stream.masker), Step: step,
		Status: result.Status, Failure: failure.KindOf(err), Seconds: now.Sub(began).Seconds(),
	}}
	if output.Fence != "" {
		events = append(events, event.Event{At: now, Kind: event.Notice, Text: output.Fence, Step: step})
	}
	w.stream.Emit(events...)
	return err
}

// shownPart returns the end of a command's output, or if it failed the part that tells why.
// It masks before it cuts, or a short end of a secret would slip through.
func shownPart(result effect.ExecResult, masker secret.Masker) string {
	result.Stdout = effect.Bytes(masker.Text(string(result.Stdout)))
	result.Stderr = effect.Bytes(masker.Text(string(result.Stderr)))
	if result.Status != 0 {
		return excerpt.Pick(result.Output(), excerpt.Budget{Lines: shownLines, Bytes: shownBytes})
	}
	end := machine.Excerpt{Tail: shownBytes}
	fmt.Fprint(&end, string(result.Stdout), string(result.Stderr))
	return end.String()
}

// showArgv quotes only the words that would otherwise be misread.
func showArgv(argv []string) string {
	words := slices.Clone(argv)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t\n\"'") {
			words[i] = strconv.Quote(word)
		}
	}
	return strings.Join(words, " ")
}
