package journal

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"testing"
	"time"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin/failure"
)

// The files in testdata pin what released journals hold. A new kind of effect may add
// lines to them. If an existing line changes, runs recorded before no longer resume.
var update = flag.Bool("update", false, "rewrite the golden files in testdata")

// filledEffects returns one effect of each kind and op, with every field and result set.
func filledEffects() []effect.Effect {
	const text = "<a> & \"é\"\n\u2028" // JSON can write each of these in several ways
	const binary = effect.Bytes("not \xff UTF-8")
	var (
		at      = time.Date(2030, 1, 2, 3, 4, 5, 6, time.UTC)
		granted = grant.Grant{Local: grant.All, User: grant.Read, System: grant.Read, Online: grant.None, Hosts: []string{"h"}, Read: []string{"r"}, Write: []string{"w"}}
		limits  = budget.Limits{Duration: new(time.Minute), Cost: new(1.5), OutputTokens: new(int64(9)), Quota: new(0.25), Reserve: new(0.5), Hard: true}
		in      = effect.In{Env: "env"}
		from    = effect.From{Source: "source", SourceGrant: granted}
		paths   = []effect.Bytes{"one", binary}
		usage   = event.Usage{
			Input: 1, Output: 2, CacheRead: 3, CacheWrite: 4, Reasoning: 5, Tokens: map[string]int64{"model": 6}, Cost: new(0.5),
			Shares: []event.Share{{CLI: "cli", Account: "name", Model: "model", Input: 1, Output: 2, CacheRead: 3, CacheWrite: 4, Cost: new(0.5)}},
		}
	)
	effects := []effect.Effect{
		&effect.Turn{
			Session: effect.Session{ID: "0/2", Role: "role", Env: "env", Parent: "0/1", Moved: true, Wish: effect.Wish{Model: "model", Effort: "low"}},
			Prompt:  text + "\xff", Schema: json.RawMessage(`{"type": "object", "title": "<a>"}`), Budget: limits, Last: true,
			Extensions: effect.Extensions{
				Moments: []string{"notification"},
				Tools:   []effect.Tool{{Name: "tool", Description: "does", Schema: json.RawMessage(`{}`)}},
				Skills:  effect.Skills{Flow: "flow.star", Refs: []string{"skill"}},
			},
			Result: effect.TurnResult{Text: text, Value: json.RawMessage(`{"a":1}`), Usage: usage, Seconds: 1.5, Quota: 0.25},
		},
		&effect.Close{Session: "0/1"},
		&effect.Steer{Session: "0/1", Text: text, Cut: true},
		&effect.Listen{
			Session: "0/1", Verdict: effect.Verdict{Ticket: "old", Block: true, Text: new("no")},
			Result: effect.Hook{Ticket: "new", Moment: "tool", Fields: map[string]json.RawMessage{"input": json.RawMessage(`[1]`)}},
		},
		&effect.Quota{Role: "role", Result: []effect.Headroom{{
			Account: "cli@name", Model: "model", Headroom: 0.75, Age: 3,
			Windows: []quota.Window{{Name: "week", Seconds: 7, Family: "big", Used: 0.25, ResetAt: at, SeenAt: at.Add(time.Hour)}},
		}}},
		&effect.Exec{
			Env: "env", Script: text, Argv: []string{"git", "push"}, Vars: map[string]string{"B": "2", "A": "1"}, Timeout: time.Second, Trusted: "push",
			Verify: &effect.Verify{Artifacts: []string{"out"}, Files: []string{"tests"}, Texts: map[string]string{"a": "b"}, Flow: "flow.star"},
			Result: effect.ExecResult{Status: 3, Stdout: binary, Stderr: "err", Picked: "picked", Headline: "headline", Fence: "fence"},
		},
		&effect.Read{Env: "env", Path: "path", Anywhere: true, Result: binary},
		&effect.Write{Env: "env", Path: "path", Content: text, Anywhere: true},
		&effect.Fingerprint{Env: "env", Result: "sum"},
		&effect.Patch{In: in, Path: "path", Edits: effect.Edits{{At: 1, Old: "<old>", New: binary}, {At: 9, Old: "a", New: "b"}}, Result: true},
		&effect.Ask{Text: text, Complaint: text, Options: []string{"yes", "no"}, Timeout: time.Second, Result: effect.AskResult{Text: "yes", Away: true}},
		&effect.Sleep{For: time.Second},
		&effect.Print{Text: text},
		&effect.Enter{Flow: "module:flow", Task: text, Budget: limits},
		&effect.Leave{How: event.HowFailed, Reason: "reason"},
		&effect.Halt{Message: "message"},
		&effect.Now{Result: at},
		&effect.UsageQuery{Result: effect.UsageResult{Usage: usage, Seconds: 2.5}},
		&effect.Remove{Env: "env", Discard: true},
		&effect.Snapshot{Env: "env", Name: "name", Result: "ref"},
		&effect.Snapshots{Env: "env", Result: paths},
		&effect.Rewind{Env: "env", Ref: "ref"},
		&effect.Diff{Env: "env", Since: "since", Result: binary},
		&effect.Apply{Env: "env", Source: "source", Mark: true, SourceGrant: granted, Result: effect.ApplyResult{Files: paths, Conflicts: paths[1:]}},
		&effect.Branch{In: in, Result: effect.BranchResult{
			Ref: "ref", Start: "start", Epic: "epic", Subjects: paths, Dirty: true, Hooked: true, Hooks: "hooks", Signs: true, Ignored: paths[1:],
		}},
		&effect.Tip{In: in, Ref: binary, Result: effect.TipResult{Commit: "commit", CheckedOut: true}},
		&effect.Head{In: in, Result: "main"},
		&effect.CommitAll{In: in, Message: text, Result: true},
		&effect.Commit{
			In: in, From: from, Base: "base", Message: text, Hooks: true, Timeout: time.Second, Ignored: paths,
			Result: effect.CommitResult{Commit: "commit", Refusal: "refusal", Hook: "hook"},
		},
		&effect.Land{In: in, Ref: "ref", Commit: "commit", Spare: []string{"spare"}, Result: effect.LandResult{Commit: "landed"}},
		&effect.Keep{In: in, Name: "name", Commit: "commit", Drop: true},
		&effect.Pick{In: in, Commit: "commit", Result: paths},
		&effect.Baseline{In: in, To: "to", Result: "baseline"},
		&effect.Changes{In: in, Since: "since", Result: []effect.Change{{Path: binary, How: "added"}}},
		&effect.Restore{In: in, Paths: []string{"path"}},
		&effect.Ignored{In: in, From: from, Result: effect.IgnoredResult{New: paths, Modified: paths[:1], Dependencies: paths[1:]}},
		&effect.Borrow{In: in, From: from, Paths: []string{"path"}},
	}
	for _, kind := range []string{effect.Subdir, effect.Worktree, effect.Clone, effect.Scratch, effect.Instance} {
		effects = append(effects, &effect.Derive{
			Env: "env", Kind: kind, Path: "path", Ref: "ref", Copy: []string{".env"}, Bare: true, ID: "id", SparesRefs: true, Source: "source", SourceGrant: granted,
			Result: effect.DeriveResult{Env: "made", Workdir: "/root/dir", Root: "/root"},
		})
	}
	return effects
}

// forgeEffects is like filledEffects. These came later, so they follow all other lines of the golden files.
func forgeEffects() []effect.Effect {
	var (
		person  = effect.Person{Name: "name", Trusted: true}
		comment = effect.Comment{ID: "id", URL: "url", At: 1, Author: person, Body: "body", Own: true, Verdict: "approved", Path: "path", Line: 2}
		check   = effect.Check{ID: "id", Name: "name", State: "failed", Summary: "summary", URL: "url"}
		issue   = effect.Issue{
			Number: 1, URL: "url", Open: true, Title: "title", Body: "body", Author: person, EditedAt: 2, Withheld: true,
			Labels: []effect.Label{{Name: "label", By: person, At: 3}}, Comments: []effect.Comment{comment},
		}
		pull = effect.Pull{
			Number: 2, URL: "url", State: "open", Branch: "branch", Base: "base", Head: "head", Title: "title", Body: "body", Draft: true,
			Checks: []effect.Check{check}, Reviews: []effect.Comment{comment},
		}
	)
	return []effect.Effect{
		&effect.ForgeRepository{Result: effect.Repository{Name: "owner/name", URL: "url", DefaultBranch: "main", User: "user"}},
		&effect.ForgeIssues{Label: "label", Strangers: true, Result: []effect.Issue{issue}},
		&effect.ForgeIssue{Number: 1, Strangers: true, Result: issue},
		&effect.ForgeComment{Number: 1, Text: "text", Key: "key", Result: comment},
		&effect.ForgeFetch{Branch: "branch", Result: "commit"},
		&effect.ForgePublish{Commit: "commit", Branch: "branch", Title: "title", Body: "body", Base: "base", Draft: true, Result: pull},
		&effect.ForgeFindPull{Branch: "branch", Result: &pull},
		&effect.ForgePull{Number: 2, Strangers: true, Result: pull},
		&effect.ForgeLog{Check: check, Result: "log"},
	}
}

// runnerEffects is like filledEffects, for the effects that came with flows in other languages.
func runnerEffects() []effect.Effect {
	usage := filledEffects()[0].(*effect.Turn).Result.Usage
	return []effect.Effect{
		&effect.RemoveNamed{Env: "env", Kind: effect.Clone, ID: "id"},
		&effect.LiveUsage{Sessions: []string{"0/1"}, Result: effect.LiveUsageResult{Usage: usage, Seconds: 2.5, TurnSeconds: 1.5}},
		&effect.Away{Result: true},
		&effect.LoadState{Owner: "owner", Result: effect.State{Resumed: true, Values: map[string]json.RawMessage{"key": json.RawMessage(`1`)}}},
		&effect.SetState{Owner: "owner", Key: "key", Value: json.RawMessage(`1`)},
		&effect.KeepSession{Session: "0/1", Role: "role"},
		&effect.FindSession{Session: "0/1", Role: "role"},
	}
}

// waitingEffects are those with which the scheduler waits for a runner. They hold channels, so not every field is set.
func waitingEffects() []effect.Effect {
	return []effect.Effect{&effect.Wait{}, &effect.Deadline{}, &effect.Outcome{Flow: "module:flow"}}
}

// goldenForgeEffects adds the empty forms, and an answer that repeats an earlier one.
func goldenForgeEffects() []effect.Effect {
	effects := forgeEffects()
	for _, e := range forgeEffects() {
		effects = append(effects, reflect.New(reflect.TypeOf(e).Elem()).Interface().(effect.Effect))
	}
	return append(effects, forgeEffects()[1])
}

// goldenEffects adds the empty forms of each kind, which pin the keys that are left out.
func goldenEffects() []effect.Effect {
	effects := filledEffects()
	for _, e := range filledEffects() {
		if derive, ok := e.(*effect.Derive); !ok || derive.Kind == effect.Subdir {
			effects = append(effects, reflect.New(reflect.TypeOf(e).Elem()).Interface().(effect.Effect))
		}
	}
	return append(effects,
		&effect.Exec{Argv: []string{}, Vars: map[string]string{}, Verify: &effect.Verify{Files: []string{}, Texts: map[string]string{}}},
		&effect.Patch{Edits: effect.Edits{}},
		&effect.Patch{Edits: effect.Edits{{}}},
		&effect.Restore{Paths: []string{}},
	)
}

func TestGoldenCoversEveryKindOfEffect(t *testing.T) {
	files, _ := filepath.Glob("../effect/*.go")
	var kinds []string
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`(?m)^func \((?:\w+ )?\*?(\w+)\) Op\(\)`).FindAllSubmatch(source, -1) {
			kinds = append(kinds, string(match[1]))
		}
	}
	var covered []string
	for _, e := range slices.Concat(filledEffects(), forgeEffects(), searchEffects(), runnerEffects(), waitingEffects()) {
		covered = append(covered, reflect.TypeOf(e).Elem().Name())
	}
	slices.Sort(kinds)
	slices.Sort(covered)
	if covered = slices.Compact(covered); !slices.Equal(kinds, covered) {
		t.Errorf("package effect has\n%v\nand filledEffects has\n%v", kinds, covered)
	}
}

func TestGoldenCoversEveryField(t *testing.T) {
	var check func(path string, v reflect.Value)
	check = func(path string, v reflect.Value) {
		switch {
		case v.Kind() == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]():
			for field, value := range v.Fields() {
				check(path+"."+field.Name, value)
			}
		case path == "*effect.Exec.Result.Seconds": // the golden lines stand for journals that lack it
		case path == "*effect.Pick.Onto": // likewise, and the last of the golden digests has it
		case v.IsZero():
			t.Errorf("%s is not set in filledEffects; set it, and add it to requestOf if a replay must compare it", path)
		case v.Kind() == reflect.Pointer:
			check(path, v.Elem())
		case v.Kind() == reflect.Slice:
			check(path+"[0]", v.Index(0))
		}
	}
	for _, e := range slices.Concat(filledEffects(), forgeEffects(), runnerEffects()) {
		check(fmt.Sprintf("%T", e), reflect.ValueOf(e))
	}
}

func TestGoldenDigests(t *testing.T) {
	var got []byte
	later := []effect.Effect{&effect.Pick{Commit: "commit", Onto: "onto"}}
	for _, e := range slices.Concat(goldenEffects(), goldenForgeEffects(), runnerEffects(), waitingEffects(), later) {
		got = fmt.Appendf(got, "%s %s %s\n", digest(e), e.Op(), requestOf(e))
	}
	compareGolden(t, "digests.txt", got)
}

// An outcomes executor leaves each result as it is, and fails the steps that it lists by ID.
type outcomes map[string]error

func (o outcomes) Do(_ context.Context, step effect.Step) error { return o[step.ID] }

func TestGoldenLines(t *testing.T) {
	dir := t.TempDir()
	earlier := newHistory()
	earlier.keepOldValues(&rehearsal{uses: []use{{ParamRead: effect.ParamRead{Param: "rounds", At: "0#1+0"}, old: "3"}}})
	j, err := Create(dir, map[string]string{"flow": "demo"}, earlier, secret.NewSealer(secret.Masker{}))
	if err != nil {
		t.Fatal(err)
	}
	defer j.Close()
	j.flush = func() error { return nil }
	if err := j.Keep("0#1", "key", []int{1}); err != nil {
		t.Fatal(err)
	}
	failures := outcomes{
		"failed":    &failure.Error{Kind: failure.Refused, Message: "no \xff", ResetAt: time.Unix(2e9, 0).UTC(), Family: "big", Status: 403},
		"timed out": failure.New(failure.Timeout, "too slow"),
		"ends call": effect.EndCall("0#1", failure.New(failure.Budget, "spent")),
		"cut":       failure.New(failure.Interrupted, "needless"),
		"fatal":     effect.Fatal(failure.New(failure.Stopped, "leaves no line")),
	}
	queue := j.Queue(effect.Concurrently(t.Context(), failures), new(shuffler))
	do := func(id string, e effect.Effect) {
		queue.Start(effect.Step{ID: id, Where: "demo.star:1:2", Effect: e})
		if id == "cut" {
			queue.Interrupt(id, failures[id])
		}
		if _, err := queue.Next(); (err == nil) != (failures[id] == nil) {
			t.Errorf("step %s: got %v, want %v", id, err, failures[id])
		}
	}
	for i, e := range goldenEffects() {
		do(fmt.Sprint("0#", i+1), e)
	}
	for _, id := range []string{"failed", "timed out", "ends call", "cut", "fatal"} {
		do(id, &effect.Exec{Script: string(bytes.Repeat([]byte("é"), 81)), Result: effect.ExecResult{Status: effect.StatusCut, Stdout: "so far"}})
	}
	for i, e := range goldenForgeEffects() {
		do(fmt.Sprint("0.1#", i+1), e)
	}
	got, err := os.ReadFile(filepath.Join(dir, FileName))
	if err != nil {
		t.Fatal(err)
	}
	compareGolden(t, FileName, got)
}

func TestGoldenJournalReplays(t *testing.T) {
	history, err := Read("testdata")
	if err != nil {
		t.Fatal(err)
	}
	tape, err := NewMemory(history)
	if err != nil {
		t.Fatal(err)
	}
	queue := tape.Queue(nil, new(shuffler))
	asked := filledEffects()
	for i, want := range filledEffects() {
		if result := resultOf(asked[i]); result != nil {
			reflect.ValueOf(result).Elem().SetZero()
		}
		queue.Start(effect.Step{ID: fmt.Sprint("0#", i+1), Effect: asked[i]})
		if _, err := queue.Next(); err != nil || !reflect.DeepEqual(asked[i], want) {
			t.Fatalf("got %+v, %v\nwant %+v", asked[i], err, want)
		}
	}
}

func TestGoldenForgeStepsReplay(t *testing.T) {
	history, err := Read("testdata")
	if err != nil {
		t.Fatal(err)
	}
	wanted := goldenForgeEffects()
	steps := slices.Collect(history.steps.all())[history.steps.len-len(wanted):]
	for i, asked := range goldenForgeEffects() {
		reflect.ValueOf(resultOf(asked)).Elem().SetZero()
		if err := steps[i].deliver(asked); err != nil || !reflect.DeepEqual(asked, wanted[i]) {
			t.Errorf("got %+v, %v\nwant %+v", asked, err, wanted[i])
		}
	}
}

func compareGolden(t *testing.T, name string, got []byte) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		if err := os.WriteFile(path, got, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	gotLines := bytes.Split(got, []byte("\n"))
	for i, line := range bytes.Split(want, []byte("\n")) {
		if !bytes.Equal(gotLines[i], line) {
			t.Fatalf("%s:%d differs, so recorded runs may no longer resume\ngot  %s\nwant %s", path, i+1, gotLines[i], line)
		}
	}
}
