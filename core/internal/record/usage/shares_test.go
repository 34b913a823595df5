package usage_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/record/usage"
)

func TestEachShareIsBookedToItsOwnRowAlsoOfATurnWithNoEnd(t *testing.T) {
	t.Setenv("HUMANIZE_HOME", t.TempDir())
	now := time.Now()
	w, err := epic.Create("20260310T090000Z-aaaaaa", epic.Began{Workspace: "/w"})
	if err != nil {
		t.Fatal(err)
	}
	defer w.Discard()
	share := func(account, model string, usd float64) event.Share {
		return event.Share{CLI: "c", Account: account, Model: model, Output: int64(usd), Cost: &usd}
	}
	book := func(id int64, step int, shares ...event.Share) {
		if err := w.Book(epic.Booking{At: now, ID: id, Step: step, Shares: shares}); err != nil {
			t.Fatal(err)
		}
	}
	var ledger usage.Ledger
	want := func(want ...string) {
		t.Helper()
		report, err := ledger.Report(t.Context(), now, 1)
		var got []string
		for _, row := range slices.Concat(report.Models, report.Accounts) {
			got = append(got, fmt.Sprintf("%s %d $%v", row.Name, row.Turns, *row.Cost))
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q, %v\nwant %q", got, err, want)
		}
	}
	book(1, 1, share("one", "big", 1))
	want("big 1 $1", "c@one 1 $1")

	both := []event.Share{share("one", "big", 4), share("two", "small", 2)}
	book(1, 1, both...)
	if err := w.Write([]event.Event{{At: now, Kind: event.Result, Step: 1, CLI: "c", Account: "two", Usage: &event.Usage{Shares: both}}}); err != nil {
		t.Fatal(err)
	}
	book(2, 0, share("two", "small", 10))
	book(3, 2, share("two", "big", 50))
	book(3, 2, share("two", "big", 100))
	want("big 2 $104", "small 0 $12", "c@one 1 $4", "c@two 1 $112")
}
