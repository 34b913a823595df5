package execute

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/env/diff"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/landing"
	"hmz.local/core/internal/env/snapshot"
	"hmz.local/core/internal/env/verify"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/record/excerpt"
	"hmz.local/core/internal/record/stream"
	"hmz.local/core/internal/run/envs"
	"hmz.local/core/internal/run/plan"
	"hmz.local/sdk/plugin/failure"
)

// files carries out the effects that work in an environment: commands, reads, writes and git.
//
// The plan's masker knows the .env files that were in the run's folders at its start. An effect may
// show one that lies deeper, is on another machine or is newer, so each is learnt before it is recorded.
type files struct {
	plan    *plan.Plan
	stream  *stream.Stream
	journal *journal.Journal
	envs    *envs.Table
	landing *lander
	diffs   *diffs
}

// do carries out a step in the named environment. A step that a lost link cuts off runs again, as it would after a crash.
func (f *files) do(ctx context.Context, step effect.Step, name effect.Env) error {
	const maxRetries = 5
	for retries := 0; ; retries++ {
		drops := f.envs.Drops(step, name)
		err := f.attempt(ctx, step, name)
		if err == nil || ctx.Err() != nil || f.envs.Drops(step, name) == drops || retries == maxRetries {
			return err
		}
	}
}

func (f *files) attempt(ctx context.Context, step effect.Step, name effect.Env) error {
	if e, derives := step.Effect.(*effect.Derive); derives {
		return f.envs.Derive(ctx, step, e, newMemo(f.journal, step))
	}
	if e, removes := step.Effect.(*effect.RemoveNamed); removes {
		return f.envs.RemoveNamed(ctx, step, e)
	}
	env, err := f.envs.Get(ctx, name, step.Grant)
	if err != nil {
		return err
	}
	var source *environment.Environment
	if from, hasSource := effect.SourceOf(step.Effect); hasSource {
		source, err = f.envs.Get(ctx, from.Source, from.SourceGrant)
	}
	if err == nil {
		err = f.perform(ctx, step, env, source)
	}
	switch step.Effect.(type) {
	case *effect.Read, *effect.Glob, *effect.Exists, *effect.Fingerprint, *effect.Snapshots, *effect.Diff, *effect.Changes, *effect.Ignored, *effect.Tip:
		return err // these change no file
	}
	if ctx.Err() == nil && mayEdit(step) {
		f.diffs.measureCopy(ctx, step.Item, name, env)
	}
	backUpErr := f.envs.BackUp(ctx, name) // also after a failure, which may have left work
	return cmp.Or(err, backUpErr)
}

// mayEdit reports whether a step may change what an item's diff should show.
func mayEdit(step effect.Step) bool {
	switch e := step.Effect.(type) {
	case *effect.Exec:
		return e.Verify == nil && !step.Housekeeping
	case *effect.Write, *effect.Patch, *effect.Rewind, *effect.Restore, *effect.Apply, *effect.Pick:
		return !step.Housekeeping
	}
	return false
}

// perform carries out a step in env. source is nil unless the step takes files from a second environment.
func (f *files) perform(ctx context.Context, step effect.Step, env, source *environment.Environment) (err error) {
	var text string
	switch e := step.Effect.(type) {
	case *effect.Exec:
		err = f.exec(ctx, step, env, e)
	case *effect.Read:
		if e.Anywhere && !env.Holds(e.Path) {
			text, err = env.ReadOutside(ctx, e.Path)
		} else {
			text, err = env.Read(e.Path)
		}
		f.learnFile(e.Path, text)
		e.Result = effect.Bytes(text)
	case *effect.Write:
		f.learnFile(e.Path, e.Content)
		if e.Anywhere && !env.Holds(e.Path) {
			err = env.WriteOutside(ctx, e.Path, e.Content)
		} else {
			err = env.Write(e.Path, e.Content)
		}
	case *effect.Glob:
		var paths []string
		paths, err = env.Glob(ctx, e.Pattern)
		e.Result = bytesOf(paths)
	case *effect.Exists:
		e.Result, err = env.PathExists(e.Path)
	case *effect.Fingerprint:
		e.Result, err = diff.Fingerprint(ctx, env)
	case *effect.Snapshot:
		text, err = snapshot.Take(ctx, env, e.Name)
		e.Result = effect.Bytes(text)
	case *effect.Snapshots:
		var refs []string
		refs, err = snapshot.List(ctx, env)
		e.Result = bytesOf(refs)
	case *effect.Rewind:
		err = snapshot.Rewind(ctx, env, e.Ref, newMemo(f.journal, step), f.stream.Note)
	case *effect.Diff:
		text, err = diff.Patch(ctx, env, e.Since)
		f.plan.Masker.LearnPatch(text)
		e.Result = effect.Bytes(text)
	case *effect.Apply:
		applied, err := landing.Apply(ctx, env, source, e.Mark, newMemo(f.journal, step))
		e.Result = effect.ApplyResult{Files: bytesOf(applied.Files), Conflicts: bytesOf(applied.Conflicts)}
		return err
	case effect.Landing:
		err = f.landing.perform(ctx, step, env, source, newMemo(f.journal, step))
	}
	return err
}

func bytesOf(texts []string) []effect.Bytes {
	all := make([]effect.Bytes, len(texts))
	for i, text := range texts {
		all[i] = effect.Bytes(text)
	}
	return all
}

func (f *files) exec(ctx context.Context, step effect.Step, env *environment.Environment, e *effect.Exec) (err error) {
	command := environment.Command{Argv: e.Argv, Vars: e.Vars, Timeout: e.Timeout, Trusted: e.Trusted != ""}
	shown := showArgv(e.Argv)
	if len(e.Argv) == 0 {
		command.Argv = environment.Script(e.Script)
		shown = e.Script
	}
	if e.Verify != nil {
		shown = "verify: " + shown
	}
	if command.Trusted {
		f.stream.Note(fmt.Sprintf("the trusted command %s runs outside the fence", e.Trusted))
	}
	began := time.Now()
	number := f.stream.NextStep()
	f.stream.LogStep(epic.Step{ID: step.ID, Event: number})
	f.stream.Emit(event.Event{At: began, Kind: event.Runs, Text: shown, Step: number, Item: step.Item, Housekeeping: step.Housekeeping})

	var output environment.Output
	if e.Verify != nil {
		output, err = f.verify(ctx, step.ID, env, command, e.Verify)
	} else {
		output, err = env.Exec(ctx, command)
	}
	if err != nil {
		output.Status = effect.StatusCut
	}
	f.learnCommand(env, e.Command(), output.Stdout)
	result := effect.NewExecResult(output.Status, output.Stdout, output.Stderr, output.Fence)
	result.Seconds = new(float64(time.Since(began).Milliseconds()) / 1000)
	if effect.HasResult(e, err) {
		e.Result = result
	}

	now := time.Now()
	events := []event.Event{{
		At: now, Kind: event.Ran, Text: f.shownPart(result), Step: number, Item: step.Item, Housekeeping: step.Housekeeping,
		Status: result.Status, Failure: failure.KindOf(err), Seconds: now.Sub(began).Seconds(),
	}}
	if output.Fence != "" {
		events = append(events, event.Event{At: now, Kind: event.Notice, Text: output.Fence, Step: number, Item: step.Item})
	}
	f.stream.Emit(events...)
	return err
}

// verify runs a check in a copy of env, with the flow's private files laid over it.
func (f *files) verify(ctx context.Context, step string, env *environment.Environment, command environment.Command, e *effect.Verify) (environment.Output, error) {
	trial := verify.Trial{
		Command: command, ID: f.plan.Lineage + "-" + step, Artifacts: e.Artifacts, Trees: f.plan.Trees(),
		Unmatched: func(name string) {
			f.stream.Note(fmt.Sprintf("no file matches the artifact %s, so the check goes without", name))
		},
	}
	for _, name := range e.Files {
		overlay, err := f.plan.Private.Bundle(e.Flow, name)
		if err != nil {
			return environment.Output{}, fmt.Errorf("files: %w", err)
		}
		trial.Overlays = append(trial.Overlays, overlay)
	}
	if len(e.Texts) > 0 {
		var scripts []bundle.File
		for _, name := range slices.Sorted(maps.Keys(e.Texts)) {
			scripts = append(scripts, bundle.File{Name: name, Data: []byte(e.Texts[name]), Mode: 0o755})
		}
		overlay, err := bundle.Of(scripts...)
		if err != nil {
			return environment.Output{}, err
		}
		trial.Overlays = append(trial.Overlays, overlay.Bytes())
	}
	return verify.Run(ctx, env, trial)
}

// shownPart returns the end of a command's output, or if it failed the part that tells why.
// It masks before it cuts, since the stream would not know the end of a secret that was cut in two.
func (f *files) shownPart(result effect.ExecResult) string {
	const maxBytes, maxLines = 16 << 10, 400
	result.Stdout = effect.Bytes(f.stream.Mask(string(result.Stdout)))
	result.Stderr = effect.Bytes(f.stream.Mask(string(result.Stderr)))
	if result.Status != 0 {
		return excerpt.Pick(result.Output(), excerpt.Budget{Lines: maxLines, Bytes: maxBytes})
	}
	end := machine.Excerpt{Tail: maxBytes}
	end.Add(string(result.Stdout))
	end.Add(string(result.Stderr))
	return end.String()
}

// showArgv is for reading, not for a shell. It quotes only the words that would otherwise be misread.
func showArgv(argv []string) string {
	words := slices.Clone(argv)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t\n\"'") {
			words[i] = strconv.Quote(word)
		}
	}
	return strings.Join(words, " ")
}

func (f *files) learnFile(path, text string) {
	if secret.IsDotenv(path) {
		f.plan.Masker.LearnDotenv(text)
	}
}

// learnCommand learns the secrets of the .env files that a command names, and of those in a diff that it printed.
func (f *files) learnCommand(env *environment.Environment, command, stdout string) {
	const mostFiles = 16
	f.plan.Masker.LearnPatch(stdout)
	words := strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\n\"'`;&|<>()=", r) })
	named := slices.DeleteFunc(words, func(word string) bool { return !secret.IsDotenv(word) })
	for _, path := range named[:min(len(named), mostFiles)] {
		if text, err := env.Read(path); err == nil {
			f.plan.Masker.LearnDotenv(text)
		}
	}
}

// A memo keeps in the journal what a step is about to do, so that a resume can finish the step.
type memo struct {
	journal   *journal.Journal
	step, key string
}

// newMemo keys the memo by the request too, since a changed flow may ask for something else at the same step.
func newMemo(log *journal.Journal, step effect.Step) memo {
	request, _ := json.Marshal(step.Effect) // it is plain data
	sum := sha256.Sum256(request)
	return memo{log, step.ID, fmt.Sprintf("%s:%s:%x", step.Effect.Op(), step.ID, sum[:8])}
}

func (m memo) Recall(intent any) bool { return m.journal.Kept(m.key, intent) }

func (m memo) Keep(intent any) error {
	if err := m.journal.Keep(m.step, m.key, intent); err != nil {
		return epic.StorageError(err)
	}
	return epic.StorageError(m.journal.Sync())
}
