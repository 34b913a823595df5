package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/live"
)

const (
	textLimit    = 32 << 10 // of one event in a page or the stream
	outlineLimit = 200
	scanLimit    = 10_000 // events that one request looks at
	batchSize    = 500
)

// A record is a line of events.jsonl, and where it lies.
type record struct {
	Offset int64           `json:"offset"`
	Next   int64           `json:"next"`
	Cut    int             `json:"cut,omitempty"` // bytes left out of its text
	Event  json.RawMessage `json:"event"`
}

func newRecord(run string, r live.Record, limit int) record {
	r.Event = eventForPage(r.Event)
	whole := len(r.Text)
	if whole > limit {
		r.Text = strings.ToValidUTF8(r.Text[:limit], "")
	}
	var line bytes.Buffer
	_ = event.NewEncoder(&line, run, event.Full).Write([]event.Event{r.Event}) // a buffer takes all
	return record{r.Offset, r.Next, whole - len(r.Text), line.Bytes()}
}

// A stretch is the part of events.jsonl that a page covers. The page has all that was asked for between its two offsets.
type stretch struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
	More bool  `json:"more"` // in the direction of reading
}

type eventPage struct {
	Records []record `json:"records"`
	stretch
}

func pageEvents(r *http.Request, head epic.Summary) (any, error) {
	wanted, keep := func(event.Kind) bool { return true }, textLimit
	if r.URL.Query().Has("outline") {
		wanted, keep = outlines, outlineLimit
	}
	found, read, err := readStretch(r, head, wanted)
	return eventPage{convert(found, func(next live.Record) record { return newRecord(head.Name, next, keep) }), read}, err
}

// filterOf returns whether an event is one of those that a query's agent, item and housekeeping ask for.
func filterOf(asked url.Values) func(event.Event) bool {
	agent, item, tidy := asked.Get("agent"), asked.Get("item"), asked.Get("housekeeping") == "0"
	return func(e event.Event) bool {
		return (agent == "" || e.Agent == agent) && (item == "" || board.Within(e.Item, item)) && (!tidy || !e.Housekeeping)
	}
}

// readStretch returns the events of the wanted kinds that a request's query picks, oldest first.
func readStretch(r *http.Request, head epic.Summary, wanted func(event.Kind) bool) (found []live.Record, _ stretch, _ error) {
	asked := r.URL.Query()
	read, side, unset := live.Before, "before", live.End
	if asked.Has("after") {
		read, side, unset = live.After, "after", 0
	}
	offset, badOffset := wholeNumber(side, asked.Get(side), unset, 0, math.MaxInt)
	limit, badLimit := wholeNumber("limit", asked.Get("limit"), 200, 1, 1000)
	if err := cmp.Or(badOffset, badLimit); err != nil {
		return nil, stretch{}, err
	}
	picks := filterOf(asked)
	page, at := stretch{From: math.MaxInt64, More: true}, int64(offset)
	for seen := 0; page.More && seen < scanLimit && len(found) < limit; {
		want := max(limit, batchSize)
		batch, err := read(head.Dir, at, want)
		if err != nil {
			return nil, stretch{}, err
		} else if side == "before" {
			slices.Reverse(batch)
		}
		seen += len(batch)
		page.More = len(batch) == want
		for _, next := range batch {
			if len(found) == limit {
				page.More = true
				break
			}
			page.From = min(page.From, next.Offset)
			page.To = max(page.To, next.Next)
			at = next.Next
			if side == "before" {
				at = next.Offset
			}
			if wanted(next.Kind) && picks(next.Event) {
				found = append(found, next)
			}
		}
	}
	if page.To == 0 {
		page.From, page.To = max(0, at), max(0, at)
	}
	slices.SortFunc(found, func(a, b live.Record) int { return cmp.Compare(a.Offset, b.Offset) })
	return found, page, nil
}

// outlines reports whether a kind opens or closes a step, or the run.
func outlines(kind event.Kind) bool {
	return slices.Contains([]event.Kind{event.Begins, event.Result, event.Failed, event.Ends, event.Runs, event.Ran, event.Ended}, kind)
}

func wholeEvent(r *http.Request, s epic.Summary) (any, error) {
	offset, err := wholeNumber("the offset", r.PathValue("offset"), 0, 0, math.MaxInt)
	if err != nil {
		return nil, err
	}
	found, err := live.After(s.Dir, int64(offset), 1)
	if err != nil {
		return nil, err
	} else if len(found) == 0 || found[0].Offset != int64(offset) {
		return nil, fail(http.StatusNotFound, "no event of %s begins at %d; take the offset from a record", s.Name, offset)
	}
	return newRecord(s.Name, found[0], math.MaxInt), nil
}
