package main

import (
	"slices"
	"strings"
	"testing"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/hmztest/pitest"
	"hmz.local/sdk/plugin/plugintest"
	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

func TestRealOmp(t *testing.T) {
	t.Parallel()
	pitest.NewUser(t, sandbox.Extra(t, "omp")).Test(manifest, "models.yml")
}

func TestSubagent(t *testing.T) {
	t.Parallel()
	u := pitest.NewUser(t, sandbox.Extra(t, "omp"))
	u.Model.SetScript(func(r testmodel.Request) testmodel.Reply {
		if r.Offers("yield") {
			return testmodel.Reply{Call: &testmodel.Call{Name: "yield", Arguments: []byte(`{"data": "counted"}`)}}
		}
		return testmodel.Obey(r)
	})
	session := plugintest.Open(t, u.Config)
	got := u.Turn(session, `CALL<<task {"context": "none", "tasks": [{"name": "Counter", "agent": "task", "task": "count"}]}>> SAY<<done>>`)
	if got.Answer.Text != "done" || !pitest.Emitted(got, plugin.Subagent, true) || !pitest.Emitted(got, plugin.Tool, true) || !pitest.Emitted(got, plugin.SubagentEnds, true) {
		t.Fatalf("got %+v", got)
	}
	if len(got.Usage) != 1 || got.Usage[0].Output < 3*testmodel.OutputTokens {
		t.Errorf("the usage %+v lacks the sub-agent's", got.Usage)
	}
	spans, skipped, err := session.Trace(t.Context())
	if skipped > 0 || !slices.ContainsFunc(spans, func(s plugin.Span) bool { return s.Kind == plugin.SpanSubagent }) {
		t.Errorf("error %v, %d lines skipped, and no sub-agent in:\n%s", err, skipped, plugintest.Outline(spans))
	}
}

func TestAFencedOmpRefusesAProfile(t *testing.T) {
	t.Parallel()
	u := pitest.NewUser(t, sandbox.Extra(t, "omp"))
	u.Spec.Fenced, u.Env = true, append(u.Env, "OMP_PROFILE=work")
	got := u.Turn(plugintest.Open(t, u.Config), "hello")
	if got.Err == nil || !strings.Contains(got.Err.Error(), "OMP_PROFILE moves") {
		t.Errorf("got %+v", got)
	}
}
