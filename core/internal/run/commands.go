package run

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"hmz.local/core/internal/effect"
	"hmz.local/core/internal/environment"
	"hmz.local/core/internal/event"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/failure"
)

// shownOutput is how much of the end of a command's output goes into the stream.
const shownOutput = 16 << 10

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
	output.Stdout, output.Stderr = w.stream.masker.Text(output.Stdout), w.stream.masker.Text(output.Stderr)
	e.Result = effect.ExecResult{Status: output.Status, Stdout: effect.Bytes(output.Stdout), Stderr: effect.Bytes(output.Stderr)}

	ran := event.Event{At: time.Now(), Kind: event.Ran, Step: step, Status: output.Status, Seconds: time.Since(began).Seconds()}
	excerpt := machine.Excerpt{Tail: shownOutput}
	fmt.Fprint(&excerpt, output.Stdout, output.Stderr)
	if err != nil {
		ran.Status, ran.Failure = -1, failure.KindOf(err)
	}
	ran.Text = excerpt.String()
	w.stream.Emit(ran)
	return err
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
