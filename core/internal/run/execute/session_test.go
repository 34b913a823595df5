package execute

import (
	"encoding/json"
	"strings"
	"testing"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/record/event"
)

func TestASessionMovesWithItsHistoryAndUsage(t *testing.T) {
	got := run(t, newRequest(t, `
    s = ctx.agents.a.session()
    s.turn("first")
    there = s.turn("RUN<<pwd>>", env = ctx.workspace.subdir("sub")).text
    history = s.turn("HISTORY<<>>").text
    ctx.agents.a.turn("another session")
    return [there.strip().endswith("/sub"), history.split("\n")[:2], s.usage().output_tokens, ctx.usage(live = True).output_tokens, ctx.human.away()]`))
	if want := `[true,["first","RUN<<pwd>>"],300,400,true]`; string(got.Value) != want {
		t.Errorf("got %s, want %s (%s)", got.Value, want, got.Reason)
	}
}

func TestACuttingSteerEndsTheWorkButNotTheTurn(t *testing.T) {
	got := run(t, newRequest(t, `
    s = ctx.agents.a.session()
    def cut():
        while not ctx.workspace.exists("begun"):
            sleep(0.01)
        s.steer("SAY<<instead>>", interrupt = True)
    return parallel([lambda: s.turn("RUN<<touch begun>> HANG<<600>>").text, cut])[0]`))
	if string(got.Value) != `"instead"` {
		t.Errorf("got %s (%s)", got.Value, got.Reason)
	}
}

func TestAWishIsGrantedOrNotedOnce(t *testing.T) {
	request := newRequest(t, `
    for model in ["scripted", "unknown", "unknown", "other/scripted"]:
        ctx.agents.a.turn("hello", model = model, effort = "utmost")`)
	got := run(t, request)
	var models []string
	for _, e := range got.events {
		if e.Kind == event.Begins {
			models = append(models, e.Model)
		}
	}
	notes := got.texts(event.Note)
	if strings.Join(models, ",") != "scripted,,," || strings.Count(notes, `"unknown"`) != 1 || strings.Count(notes, `"utmost"`) != 1 {
		t.Errorf("the models were %q, with the notes %q (%s)", models, notes, got.Reason)
	}
}

func TestStateOutlastsARun(t *testing.T) {
	first, err := journal.NewMemory(nil)
	if err != nil {
		t.Fatal(err)
	}
	before := newStates(first.Journal, false)
	for _, set := range []effect.SetState{
		{Key: "a", Value: json.RawMessage(`1`)},
		{Key: "gone", Value: json.RawMessage(`2`)},
		{Key: "null", Value: json.RawMessage(`null`)},
		{Key: "a", Value: json.RawMessage(`[3]`)},
		{Key: "gone"},
		{Key: "never set"},
		{Owner: "sub/1", Key: "a", Value: json.RawMessage(`4`)},
	} {
		if err := before.set(&set); err != nil {
			t.Fatal(err)
		}
	}
	check := func(s *states, owner, want string) {
		t.Helper()
		load := &effect.LoadState{Owner: owner}
		err := s.load(load)
		if got, _ := json.Marshal(load.Result); err != nil || string(got) != want {
			t.Errorf("the state of %q is %s (%v), want %s", owner, got, err, want)
		}
	}
	check(before, "sub/1", `{"resumed":false,"values":{"a":4}}`)

	history, err := first.History()
	if err != nil {
		t.Fatal(err)
	}
	second, err := journal.NewMemory(history)
	if err != nil {
		t.Fatal(err)
	}
	after := newStates(second.Journal, true)
	check(after, "", `{"resumed":true,"values":{"a":[3],"null":null}}`)
	check(after, "sub/1", `{"resumed":true,"values":{"a":4}}`)
	check(after, "sub/2", `{"resumed":false,"values":{}}`)
}
