package fence

import (
	"fmt"
	"testing"
)

func TestAGraftTakesItsRulesAlong(t *testing.T) {
	t.Setenv("HOME", "/nowhere/me")
	policy := Policy{Rules: []Rule{
		{Path: "/", Access: Read}, {Path: "/nowhere/mirror", Access: Write}, {Path: "/nowhere/mirror/.hmz", Access: Read},
		{Path: "/nowhere/app/.env", Access: Hidden}, {Path: "/nowhere/cli/home", Access: Write},
	}}
	moved, err := policy.With(Graft{From: "/nowhere/mirror", At: "/nowhere/app"})
	var got []Access
	for _, path := range []string{"app/x", "app/.hmz/x", "app/.env", "mirror/x"} {
		got = append(got, moved.RuleFor("/nowhere/"+path).Access)
	}
	if fmt.Sprint(got, err) != "[write read write read] <nil>" {
		t.Errorf("got %v, %v", got, err)
	}
	for _, at := range []string{"/", "/nowhere/me", "/nowhere/cli"} {
		if _, err := policy.With(Graft{From: "/nowhere/mirror", At: at}); err == nil {
			t.Errorf("a graft at %s was allowed", at)
		}
	}
}
