package spec

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAgents(t *testing.T) {
	for typed, want := range map[string][]Agent{
		"c":                  {{CLI: "c"}},
		"r=c":                {{Role: "r", CLI: "c"}},
		"c:high":             {{CLI: "c", Effort: "high"}},
		"c/:extra-high":      {{CLI: "c", Effort: "extra-high"}},
		"c/m:auto":           {{CLI: "c", Model: "m"}},
		"c/qwen3:8b":         {{CLI: "c", Model: "qwen3:8b"}},
		"c/m:latest:":        {{CLI: "c", Model: "m:latest"}},
		"r=c@me/org/m@1:low": {{"r", "c", "me", "org/m@1", "low"}},
		"c,r=d/m,n":          {{CLI: "c"}, {Role: "r", CLI: "d", Model: "m,n"}},
	} {
		if got, err := ParseAgents([]string{typed}); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s gave %#v, %v", typed, got, err)
		}
	}
}

func TestParams(t *testing.T) {
	got, err := ParseParams([]string{"tags=a,b,budget.cost=$5,e=", "q=x=1, y=2"})
	if want := map[string]string{"tags": "a,b", "budget.cost": "$5", "e": "", "q": "x=1, y=2"}; err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestSyntaxErrors(t *testing.T) {
	check := func(typed, want string, err error) {
		if _, ok := errors.AsType[*SyntaxError](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", typed, err, want)
		}
	}
	for typed, want := range map[string]string{
		"": "no CLI", "r=/m": "no CLI", "r=c,r=d": "twice", "c|d": "without a role", "r=c,d": "own -a",
		"r=c/m, s=d/n": "own -a", "c@/m": "account", "c@../m": "account", "../c": "CLI", "c:8b": "CLI", "c/m\x1b": "control",
	} {
		_, err := ParseAgents(strings.Split(typed, "|"))
		check(typed, want, err)
	}
	for typed, want := range map[string]string{"": "key=value", ",a=1": "key=value", "1a=2": "key=value", "a.b=1": "key=value", "a=1|a=1": "twice"} {
		_, err := ParseParams(strings.Split(typed, "|"))
		check(typed, want, err)
	}
}

func TestAgentRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := func(pattern string) string { return rapid.StringMatching(pattern).Draw(t, pattern) }
		want := Agent{draw(`([a-z_][\w-]{0,3})?`), draw(`[a-z][a-z.-]{0,3}`), draw(`[a-z0-9]{0,2}`), draw(`[a8:/@=-]{0,6}`), draw(`(low|x-high|a b)?`)}
		if got, err := ParseAgents([]string{want.String()}); err != nil || !slices.Equal(got, []Agent{want}) {
			t.Fatalf("%s gave %#v, %v", want, got, err)
		}
	})
}

func FuzzAgents(f *testing.F) {
	f.Add("r=c@a/m:x:,s=d:high")
	f.Fuzz(func(t *testing.T, typed string) {
		agents, _ := ParseAgents([]string{typed})
		for _, want := range agents {
			if got, err := ParseAgents([]string{want.String()}); err != nil || !slices.Equal(got, []Agent{want}) {
				t.Fatalf("%#v came back as %#v, %v", want, got, err)
			}
		}
	})
}

func FuzzParams(f *testing.F) {
	f.Add("a=1,,budget.cost=2,b")
	f.Fuzz(func(t *testing.T, typed string) {
		params, err := ParseParams([]string{typed})
		length := -1
		for key, value := range params {
			length += len("," + key + "=" + value)
		}
		if err == nil && length != len(typed) {
			t.Fatalf("%q lost text: %q", typed, params)
		}
	})
}
