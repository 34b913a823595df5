package usage_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/record/usage"
)

func TestTurnsAreSummedOnceAndAnUnknownCostIsNotZero(t *testing.T) {
	t.Setenv("HUMANIZE_HOME", t.TempDir())
	now := time.Date(2026, 3, 10, 9, 0, 0, 0, time.Local)
	w, err := epic.Create("20260310T090000Z-aaaaaa", epic.Began{Workspace: "/w"})
	if err != nil {
		t.Fatal(err)
	}
	defer w.Discard()
	var lines strings.Builder
	turn := func(kind event.Kind, daysAgo int, account string, cost *float64, tokens map[string]int64) {
		spent := &event.Usage{Output: 10 * int64(min(len(tokens), 1)), Cost: cost, Tokens: tokens}
		_ = event.NewEncoder(&lines, "", event.Full).Write([]event.Event{{At: now.AddDate(0, 0, -daysAgo), Kind: kind, CLI: "c", Account: account, Usage: spent}})
	}
	var ledger usage.Ledger
	want := func(text, want string) {
		t.Helper()
		if err := os.WriteFile(epic.EventsPath(w.Dir()), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		report, err := ledger.Report(t.Context(), now, 2)
		var got []string
		for _, row := range append(append(report.Days, report.Models...), report.Accounts...) {
			cost := "?"
			if row.Cost != nil {
				cost = fmt.Sprint(*row.Cost)
			}
			got = append(got, fmt.Sprintf("%s %d/%d $%s", row.Name, row.Turns, row.Unpriced, cost))
		}
		if err != nil || report.Runs != 1 || strings.Join(got, ", ") != want {
			t.Errorf("got %d runs, %q, %v\nwant %s", report.Runs, got, err, want)
		}
	}
	turn(event.Result, 2, "", new(100.0), map[string]int64{"old": 10})
	turn(event.Result, 1, "paid", new(1.5), map[string]int64{"big": 9, "small": 1})
	turn(event.Failed, 1, "paid", nil, nil)
	lines.WriteString(`{"kind":"result", damaged` + "\n")
	turn(event.Result, 0, "", nil, map[string]int64{"new": 10})
	turn(event.Ended, 0, "", new(101.5), map[string]int64{"big": 30})
	turn(event.Failed, 0, "paid", new(2.0), map[string]int64{"big": 10})
	all := lines.String()
	want(all[:len(all)-5], "2026-03-09 1/0 $1.5, 2026-03-10 1/1 $?, big 1/0 $1.5, new 1/1 $?, c@local 1/1 $?, c@paid 1/0 $1.5")
	const whole = "2026-03-09 1/0 $1.5, 2026-03-10 2/1 $2, big 2/0 $3.5, new 1/1 $?, c@local 1/1 $?, c@paid 2/0 $3.5"
	want(all, whole)
	want(strings.Repeat("\n", len(all)), whole) // what was read is not read again
}
