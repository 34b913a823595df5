package settings

import (
	"fmt"
	"strings"
	"testing"
)

const formerChoices = `workspaces:
  /w:
    flow: local/tidy
    flows:
      local/tidy:
        envs: {a: local@/x, b: docker@local/x, c: 'ssh@me@far:22/x', d: ssh@local/x}
        params: {rounds: 3, note: null}
        budget: {duration: PT15H, cost: .inf, output_tokens: null}
      chat:
        agents: {assistant: old}
        profile: true
`

func TestFormerSpellingsAreReadAsTodays(t *testing.T) {
	saved(t, fileName, formerChoices)
	s, err := Load()
	must(t, err)
	last, err := s.LastFlow("/w")
	must(t, err)
	chosen, found, err := s.Remembered("/w", last)
	const want = "@local/tidy [a=local/x b=docker/x c=ssh@[me@far:22]/x d=ssh@local/x] map[budget.cost:.inf budget.duration:15h rounds:3]"
	if got := fmt.Sprint(last, " ", chosen.Envs, chosen.Params); got != want || !found || err != nil {
		t.Errorf("got %s, %t, %v", got, found, err)
	}
}

func TestTodaysNamesAreLeftAlone(t *testing.T) {
	for text, want := range map[string]string{
		"naming: 2\n" + formerChoices:                          "local/tidy",
		strings.ReplaceAll(formerChoices, "local/t", "acme/t"): "acme/tidy",
	} {
		saved(t, fileName, text)
		s, err := Load()
		must(t, err)
		if got, _ := s.LastFlow("/w"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestRememberKeepsKeysThatAreNotOurs(t *testing.T) {
	saved(t, fileName, formerChoices)
	must(t, Remember("/w", "chat", FlowDefaults{Params: map[string]string{"n": "1"}}))
	if got := content(); !strings.Contains(got, "profile: true") || !strings.Contains(got, "local@/x") || strings.Contains(got, "assistant") {
		t.Errorf("the file is now\n%s", got)
	}
}

func TestAnEmptyPolicyIsTheDefault(t *testing.T) {
	saved(t, fileName, "fallbacks:\n- {spec: tool/m, to: [], tries: 0, policy: '', timeout: 0.0}\n")
	if s, err := Load(); err != nil || len(s.Fallbacks) != 1 {
		t.Errorf("got %+v, %v", s, err)
	}
}
