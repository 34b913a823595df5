package permit

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
)

func TestForgeSteps(t *testing.T) {
	forger := &decl.Flow{Name: "forger", Ref: "forger", Trusted: []decl.Trusted{{Name: "forge", Forge: true}}}
	namesake := &decl.Flow{Name: "namesake", Ref: "namesake", Trusted: []decl.Trusted{{Name: "forge", Argv: []string{"forge", "test"}}}}
	plain := &decl.Flow{Name: "plain", Ref: "plain"}
	for i, test := range []struct {
		top, callee *decl.Flow
		allowed     string
		effect      effect.Effect
		want        string // in the first refusal
	}{
		{forger, nil, "forge", &effect.ForgeComment{}, "<nil>"},
		{forger, forger, "forge", &effect.ForgePublish{}, "<nil>"},
		{forger, nil, "", &effect.ForgeIssues{}, "has not allowed the forge"},
		{plain, nil, "forge", &effect.ForgeIssues{}, "does not declare the forge"},
		{namesake, nil, "forge", &effect.ForgeIssues{}, "does not declare the forge"},
		{forger, plain, "forge", &effect.ForgeIssues{}, "flow plain is refused its forge.issues"},
		{namesake, forger, "forge", &effect.ForgeIssues{}, "declare forge = True in this flow too"},
		{forger, namesake, "forge", &effect.Now{}, "it runs a command outside the fence"},
		{forger, nil, "forge", &effect.Exec{Env: effect.Workspace, Trusted: "forge"}, `no trusted command "forge"`},
	} {
		q := NewQueue(effect.Concurrently(t.Context(), new(host)), test.top, []string{test.allowed})
		step := effect.Step{ID: "0#2", Effect: test.effect}
		var err error
		if test.callee != nil {
			q.Declare(test.callee)
			q.Start(effect.Step{ID: "0#1", Effect: &effect.Enter{Flow: test.callee.Ref}})
			step.Call, err = q.Next()
		}
		if err == nil {
			q.Start(step)
			_, err = q.Next()
		}
		if !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("case %d: got %v, want %q", i, err, test.want)
		}
	}
}

func TestOnlyOwnBranchesArePublished(t *testing.T) {
	for branch, want := range map[string]bool{
		"hmz/issue-1": true, "mine": true, "main": false, "": false, "hmz": false, "hmz/": false,
		"hmz/../main": false, "hmz/a:main": false, "refs/heads/hmz/a": false, "+hmz/a": false,
	} {
		if err := CheckPublished(branch, "mine"); (err == nil) != want {
			t.Errorf("%q: got %v", branch, err)
		}
	}
	if CheckPublished("", "") == nil {
		t.Error("a run with no branch of its own may publish an empty name")
	}
}

func TestBranchNamesAgreeWithGit(t *testing.T) {
	pieces := strings.Split("a|b|c|d|é|-|/|.|.lock|@|{| |~|^|:|?|*|[|\\|\t|\x7f", "|")
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var name strings.Builder
		name.WriteString(BranchPrefix)
		for range random.IntN(5) {
			name.WriteString(pieces[min(random.IntN(len(pieces)), random.IntN(len(pieces)))])
		}
		want := exec.CommandContext(t.Context(), "git", "check-ref-format", "refs/heads/"+name.String()).Run() == nil
		if err := CheckPublished(name.String(), ""); (err == nil) != want {
			t.Errorf("%q: got %v, but git says %t", name.String(), err, want)
		}
	}
}
