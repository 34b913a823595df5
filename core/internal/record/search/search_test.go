package search

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
)

func recorded(t *testing.T, name string, events ...event.Event) epic.Summary {
	t.Helper()
	s := epic.Summary{Name: name, Dir: t.TempDir()}
	var lines bytes.Buffer
	err := event.NewEncoder(&lines, name, event.Full).Write(events)
	if err := errors.Join(err, os.WriteFile(epic.EventsPath(s.Dir), append(lines.Bytes(), `{"torn`...), 0o600)); err != nil {
		t.Fatal(err)
	}
	return s
}

// allHits follows the cursors to the end.
func allHits(t *testing.T, q Query, epics ...epic.Summary) (hits []Hit) {
	t.Helper()
	for {
		page, err := Find(t.Context(), slices.Values(epics), q)
		if err != nil || len(page.Hits) > q.Limit {
			t.Fatalf("%+v: %d hits, %v", q, len(page.Hits), err)
		}
		hits = append(hits, page.Hits...)
		if q.Cursor = page.Cursor; q.Cursor == "" {
			return hits
		}
	}
}

func TestPagesFindWhatAPlainSearchDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	letters := []rune("aAkKé\u212aİi\"\\\n\u2028\x1b")
	text := func(length int) string {
		var runes []rune
		for range length {
			runes = append(runes, letters[random.IntN(len(letters))])
		}
		return string(runes)
	}
	var epics []epic.Summary
	var events [][]event.Event
	for _, name := range []string{"c", "b", "a"} {
		var some []event.Event
		for step := range 40 {
			some = append(some, event.Event{Kind: event.Tool, Step: step, Text: strings.Repeat(".", step/39*2*window) + text(30)})
		}
		epics = append(epics, recorded(t, name, some...))
		events = append(events, some)
	}
	for range 40 {
		phrase := text(1+random.IntN(2)) + "k"
		if len(strings.TrimSpace(phrase)) < shortest {
			continue
		}
		var got, want []string
		for _, hit := range allHits(t, Query{Phrase: phrase, Limit: 1 + random.IntN(30)}, epics...) {
			got = append(got, fmt.Sprint(hit.Run, hit.Step, strings.ToLower(hit.Match)))
		}
		for i, s := range epics {
			for _, e := range slices.Backward(events[i]) {
				if lower := strings.ToLower(phrase); strings.Contains(strings.ToLower(e.Text), lower) {
					want = append(want, fmt.Sprint(s.Name, e.Step, lower))
				}
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", phrase, got, want)
		}
	}
}

func TestSearchLeavesOutKeysRepeatsHousekeepingAndOtherItems(t *testing.T) {
	s := recorded(t, "a",
		event.Event{Kind: event.Runs, Step: 1, Text: "cost", Item: "x", Housekeeping: true},
		event.Event{Kind: event.Text, Step: 2, Text: "the cost", Item: "x / y"},
		event.Event{Kind: event.Result, Step: 2, Text: "the cost", Item: "x / y"},
		event.Event{Kind: event.Text, Step: 3, Text: "cost", Item: "xx"},
		event.Event{Kind: event.Ends, Step: 3, Item: "x"})
	if hits := allHits(t, Query{Phrase: "cost", Item: "x", Limit: 9}, s); len(hits) != 1 || hits[0].Kind != event.Result {
		t.Errorf("got %+v", hits)
	}
}

func TestAPageEndsSoonAfterItsFirstHit(t *testing.T) {
	hit, filler := event.Event{Text: "needle"}, event.Event{Text: strings.Repeat(".", mostAfterHit)}
	page, err := Find(t.Context(), slices.Values([]epic.Summary{recorded(t, "a", hit, filler, hit, filler)}), Query{Phrase: "needle", Limit: 9})
	if err != nil || len(page.Hits) != 1 || page.Cursor == "" {
		t.Errorf("got %+v, %v", page, err)
	}
}
