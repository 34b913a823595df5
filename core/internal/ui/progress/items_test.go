package progress

import (
	"encoding/json"
	"strings"
	"testing"

	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/event"
)

func show(options Options, batch ...event.Event) string {
	var out strings.Builder
	options.Name = "hmz"
	options.Detail = Steps
	_ = New(&out, options).Write(batch)
	return out.String()
}

func TestEveryLineOfAnItemCarriesItsName(t *testing.T) {
	waits := event.Event{Kind: event.ItemEnds, Item: "a", Text: "waiting for CI", Seconds: 3, Work: &event.Work{State: "queued"}}
	begins := event.Event{Kind: event.ItemBegins, Item: "a", Work: &event.Work{}}
	got := show(Options{},
		begins,
		event.Event{Kind: event.ItemBegins, Item: "a / round 1", Work: &event.Work{Phase: true}},
		event.Event{Kind: event.Text, Item: "a / round 1", Text: `{"done":false,"notes":"one\ntwo"}`},
		event.Event{Kind: event.Runs, Item: "a", Text: "echo a\necho b\n"},
		event.Event{Kind: event.Runs, Item: "a", Text: "git status", Housekeeping: true},
		event.Event{Kind: event.Printed, Item: "a", Text: "a: merging"},
		waits, begins, waits, begins,
		event.Event{Kind: event.ItemEnds, Item: "a", Seconds: 9, Work: &event.Work{State: "done", Cost: new(0.5), Count: "7 of 20, about 4m left"}},
	)
	const want = `[a] ▸ started
[a] ▸ round 1
[a] ● done: false
[a]   notes:
[a]     one
[a]     two
[a] $ echo a
[a]   echo b
[a] merging
[a] ■ waiting for CI · 3s
[a] ✓ done · 9s · $0.50 · 7 of 20, about 4m left
`
	if got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestTheValueTakesInTheBoard(t *testing.T) {
	items := board.Board{Count: board.Count{Total: 2, Done: 1, Failed: 1}, Items: []board.Item{
		{Name: "漢", Title: "漢", State: board.Done, Seconds: 5},
		{Name: "漢 (2)", Title: "漢 (2)", State: board.Failed, Seconds: 7},
	}}
	for value, want := range map[string]string{
		`[{"branch":null,"item":"漢","result":"ok"},{"item":"漢","result":"bad"}]`: "  ITEM  RESULT  TIME\n  漢    ok      5s\n  漢    bad     7s\n  2 of 2, 1 failed\n",
		`"hmz: done"`: "  ITEM    STATE   TIME\n  漢      done    5s\n  漢 (2)  failed  7s\n  2 of 2, 1 failed\n\n  hmz: done\n",
	} {
		ended := event.Event{Kind: event.Ended, Seconds: 61, Ending: &event.Ending{How: event.HowDone, Value: json.RawMessage(value)}}
		if got := show(Options{Board: func() board.Board { return items }}, ended); got != "\n"+want+"\nhmz: done\nhmz: total 61s\n" {
			t.Errorf("%s is shown as:\n%s", value, got)
		}
	}
}

func TestAValueLosesNothing(t *testing.T) {
	long := strings.Repeat("word ", 200) + "end"
	for value, want := range map[string]string{
		`null`: "", `[]`: "", `12345678901234567890`: "12345678901234567890\n",
		`{"files":["a"],"why":"\u001b[2Jx"}`: "files:\n  - a\nwhy: x\n",
		`[{"a":"` + long + `"}]`:             "- a: " + long + "\n",
		`[{"a":{"b":1}}]`:                    "- a:\n    b: 1\n",
	} {
		if got := Value(json.RawMessage(value)); got != want {
			t.Errorf("%.40s is shown as %q", value, got)
		}
	}
}

func FuzzValue(f *testing.F) {
	for _, seed := range []string{`[{"item":"\u001b]0;x\u0007"},{}]`, `{"a":{"b":[1,null,{}]}}`, strings.Repeat("[", 99) + strings.Repeat("]", 99), `{"a`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if shown := Value(json.RawMessage(text)); shown != Clean(shown) {
			t.Errorf("%q is not clean", shown)
		}
		if !json.Valid([]byte(strings.TrimSpace(text))) && Outline(text) != text {
			t.Errorf("%q is not JSON, but was rewritten", text)
		}
	})
}
