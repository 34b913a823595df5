package permit

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/failure"
)

var (
	usual    = grant.Default()
	readOnly = grant.Grant{Local: grant.Read, User: grant.Tools, System: grant.Read, Online: grant.None}
	wide     = grant.Grant{Local: grant.All, User: grant.All, System: grant.All, Online: grant.All}
	push     = decl.Trusted{Name: "push", Argv: []string{"git", "push"}}
	deploy   = decl.Trusted{Name: "deploy", Argv: []string{"deploy"}}

	top = &decl.Flow{
		Name: "top", Path: "top.star", Workspace: usual, Trusted: []decl.Trusted{push, deploy},
		Roles: []decl.Role{{Name: "coder", Grant: usual, Skills: []string{"style"}}, {Name: "reviewer", Grant: readOnly}},
		Envs:  []decl.EnvRole{{Name: "docs", Grant: readOnly}, {Name: "farm", Grant: usual, Pool: true}},
	}
	callees = []*decl.Flow{
		{Name: "narrow", Ref: "narrow", Path: "narrow.star", Workspace: readOnly, Roles: []decl.Role{{Name: "judge", Grant: readOnly}}},
		{Name: "greedy", Ref: "greedy", Workspace: wide, Roles: []decl.Role{{Name: "root", Grant: wide}}},
		{Name: "pusher", Ref: "pusher", Trusted: []decl.Trusted{push}},
		{Name: "forcer", Ref: "forcer", Trusted: []decl.Trusted{{Name: "push", Argv: []string{"git", "push", "-f"}}}},
	}
)

// A host counts the steps that reach it. It fails those with the ID "fails", and names a new environment after its step.
type host struct{ reached int }

func (h *host) Do(_ context.Context, step effect.Step) error {
	h.reached++
	if e, ok := step.Effect.(*effect.Derive); ok {
		e.Result.Env = effect.Env(step.ID)
	}
	if step.ID == "fails" {
		return failure.New(failure.Failed, "no")
	}
	return nil
}

// prepared returns a queue that has opened some calls and made some environments, named after their steps.
func prepared(t *testing.T) (*Queue, *host) {
	t.Helper()
	h := new(host)
	q := NewQueue(effect.Concurrently(t.Context(), h), top, []string{"push"})
	for _, callee := range callees {
		q.Declare(callee)
	}
	for _, step := range []effect.Step{
		{ID: "narrow", Effect: &effect.Enter{Flow: "narrow"}},
		{ID: "nested", Call: "narrow", Effect: &effect.Enter{Flow: "greedy"}},
		{ID: "greedy", Effect: &effect.Enter{Flow: "greedy"}},
		{ID: "pusher", Effect: &effect.Enter{Flow: "pusher"}},
		{ID: "left", Effect: &effect.Enter{Flow: "greedy"}},
		{ID: "leave", Call: "left", Effect: &effect.Leave{}},
		{ID: "fails", Effect: &effect.Enter{Flow: "greedy"}},
		{ID: "fails", Grant: usual, Effect: &effect.Derive{Env: effect.Workspace, Kind: effect.Clone}},
		{ID: "clone", Grant: readOnly, Effect: &effect.Derive{Env: "docs", Kind: effect.Clone}},
		{ID: "subdir", Grant: usual, Effect: &effect.Derive{Env: effect.Workspace, Kind: effect.Subdir}},
		{ID: "instance", Grant: usual, Effect: &effect.Derive{Env: "farm", Kind: effect.Instance, Source: "docs", SourceGrant: readOnly}},
	} {
		q.Start(step)
		if _, err := q.Next(); err != nil && failure.KindOf(err) != failure.Failed {
			t.Fatalf("step %s: %v", step.ID, err)
		}
	}
	h.reached = 0
	return q, h
}

func turn(role string, env effect.Env, skills ...string) *effect.Turn {
	e := &effect.Turn{Session: effect.Session{Role: role, Env: env}}
	e.Extensions.Skills = effect.Skills{Flow: "top.star", Refs: skills}
	return e
}

type novel struct{}

func (*novel) Op() string { return "novel" }

func TestSteps(t *testing.T) {
	const workspace = effect.Workspace
	in, tooWide := effect.In{Env: workspace}, effect.From{Source: "docs", SourceGrant: usual}
	pushing := func(change func(*effect.Exec)) *effect.Exec {
		e := &effect.Exec{Env: workspace, Trusted: "push", Argv: push.Argv}
		change(e)
		return e
	}
	for i, test := range []struct {
		id, call string
		grant    grant.Grant
		effect   effect.Effect
		want     string // in the refusal; "" if the step is permitted
	}{
		{grant: usual, effect: turn("coder", workspace, "style")},
		{grant: readOnly, effect: turn("coder", "clone")},
		{grant: usual, effect: turn("admin", workspace), want: `flow top is refused its turn at here: top has no role "admin"`},
		{grant: usual, effect: turn("reviewer", workspace), want: "it asks for " + usual.String() + ", but role reviewer has only"},
		{grant: usual, effect: turn("coder", "elsewhere"), want: `"elsewhere" is neither declared nor derived`},
		{grant: usual, effect: turn("coder", "farm"), want: "is a pool"},
		{grant: readOnly, effect: turn("reviewer", workspace, "style"), want: `the skill "style"`},
		{effect: turn("coder", workspace), want: "not a valid grant"},
		{grant: grant.Grant{Local: "ALL", User: grant.None, System: grant.None, Online: grant.None}, effect: turn("coder", workspace), want: "not a valid grant"},
		{effect: &effect.Quota{Role: "coder"}},
		{effect: &effect.Quota{Role: "admin"}, want: "no role"},

		{call: "narrow", grant: readOnly, effect: turn("coder", workspace)},
		{call: "narrow", grant: usual, effect: turn("coder", workspace), want: "flow narrow is refused its turn"},
		{call: "narrow", grant: readOnly, effect: turn("coder", workspace, "style"), want: "the skill"},
		{call: "narrow", grant: usual, effect: &effect.Exec{Env: workspace}, want: "no environment of narrow"},
		{call: "nested", grant: usual, effect: turn("coder", workspace), want: "no role of narrow"},
		{call: "nested", grant: usual, effect: &effect.Exec{Env: workspace}, want: "no environment of narrow"},
		{call: "greedy", grant: wide, effect: turn("coder", workspace), want: "role coder has only"},
		{call: "greedy", grant: wide, effect: &effect.Exec{Env: workspace}, want: "workspace has only"},
		{call: "left", effect: &effect.Now{}, want: "no open call"},
		{call: "fails", effect: &effect.Now{}, want: "no open call"},
		{effect: &effect.Enter{Flow: "unheard"}, want: "has not found"},
		{effect: &effect.Enter{Flow: "forcer"}, want: "outside the fence"},
		{call: "narrow", effect: &effect.Enter{Flow: "pusher"}, want: "outside the fence"},
		{effect: &effect.Leave{}, want: "nobody called"},
		{id: "narrow", effect: &effect.Enter{Flow: "greedy"}, want: "is taken"},
		{id: "docs", grant: usual, effect: &effect.Derive{Env: workspace, Kind: effect.Subdir}, want: "is taken"},

		{grant: usual, effect: &effect.Exec{Env: "instance"}},
		{grant: usual, effect: &effect.Exec{Env: "docs"}, want: "docs has only"},
		{grant: usual, effect: &effect.Write{Env: "clone"}, want: "clone has only"},
		{grant: usual, effect: &effect.Read{Env: "fails"}, want: "neither declared nor derived"},
		{grant: usual, effect: &effect.Read{Env: "farm"}, want: "is a pool"},
		{grant: usual, effect: &effect.Exec{Env: workspace, Verify: &effect.Verify{Flow: "top.star"}}},
		{grant: usual, effect: &effect.Exec{Env: workspace, Verify: &effect.Verify{Flow: "other.star"}}, want: "other.star"},
		{grant: readOnly, effect: &effect.Remove{Env: "clone"}},
		{grant: usual, effect: &effect.Remove{Env: "subdir"}, want: "no copy"},
		{grant: usual, effect: &effect.Remove{Env: workspace}, want: "no copy"},
		{grant: usual, effect: &effect.Apply{Env: workspace, Source: "clone", SourceGrant: readOnly}},
		{grant: usual, effect: &effect.Apply{Env: workspace, Source: "clone", SourceGrant: usual}, want: "clone has only"},
		{grant: usual, effect: &effect.Derive{Env: "farm", Kind: effect.Instance}, want: "neither declared nor derived"},
		{grant: usual, effect: &effect.Commit{In: in, From: tooWide}, want: "docs has only"},
		{grant: usual, effect: &effect.Ignored{In: in, From: tooWide}, want: "docs has only"},
		{grant: usual, effect: &effect.Borrow{In: in, From: tooWide}, want: "docs has only"},
		{grant: usual, effect: &novel{}, want: "its novel"},

		{effect: pushing(func(*effect.Exec) {})},
		{call: "pusher", effect: pushing(func(e *effect.Exec) { e.Env = "clone" })},
		{call: "narrow", effect: pushing(func(*effect.Exec) {}), want: `flow narrow has no trusted command "push"`},
		{effect: pushing(func(e *effect.Exec) { e.Trusted = "other" }), want: `no trusted command "other"`},
		{effect: pushing(func(e *effect.Exec) { e.Argv = []string{"git", "push", "-f"} }), want: "nothing changed or added"},
		{effect: pushing(func(e *effect.Exec) { e.Script = "true" }), want: "nothing changed or added"},
		{effect: pushing(func(e *effect.Exec) { e.Vars = map[string]string{"PATH": "."} }), want: "nothing changed or added"},
		{effect: pushing(func(e *effect.Exec) { e.Verify = &effect.Verify{} }), want: "nothing changed or added"},
		{effect: pushing(func(e *effect.Exec) { e.Env = "clone" }), want: "runs in the workspace"},
		{effect: &effect.Exec{Env: workspace, Trusted: "deploy", Argv: deploy.Argv}, want: "has not allowed"},
	} {
		t.Run(fmt.Sprint(i, "_", test.effect.Op()), func(t *testing.T) {
			q, h := prepared(t)
			step := effect.Step{ID: cmp.Or(test.id, "0#1"), Call: test.call, Where: "here", Grant: test.grant, Effect: test.effect}
			q.Start(step)
			q.Interrupt(step.ID, context.Canceled)
			id, err := q.Next()
			switch {
			case id != step.ID:
				t.Errorf("got step %q", id)
			case test.want == "":
				if err != nil || h.reached != 1 {
					t.Errorf("got %v, and %d steps reached the host", err, h.reached)
				}
			case !strings.Contains(fmt.Sprint(err), test.want):
				t.Errorf("got %v, want %q", err, test.want)
			case h.reached != 0 || !effect.IsFatal(err) || failure.KindOf(err) != failure.Denied:
				t.Errorf("got %#v, and %d steps reached the host", err, h.reached)
			}
		})
	}
}

func TestTellOnlyPrints(t *testing.T) {
	q, h := prepared(t)
	if err := q.Tell(effect.Step{Effect: &effect.Exec{Env: effect.Workspace}, Grant: wide}); err == nil || h.reached != 0 {
		t.Errorf("a command: got %v, and %d steps reached the host", err, h.reached)
	}
	if err := q.Tell(effect.Step{Effect: &effect.Print{}}); err != nil || h.reached != 1 {
		t.Errorf("a print: got %v, and %d steps reached the host", err, h.reached)
	}
}
