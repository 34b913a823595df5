package transcript

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/ui/tui/styled"
)

// A disk is a run of which event n lies at offset n.
type disk struct {
	live.Run
	at    func(n int64) event.Event
	reads int
}

func (d *disk) between(from, to int64) (records []live.Record) {
	for n := from; n < to; n++ {
		records = append(records, live.Record{Event: d.at(n), Offset: n, Next: n + 1})
	}
	return records
}

func (d *disk) Before(offset int64, limit int) ([]live.Record, error) {
	d.reads++
	return d.between(max(offset-int64(limit), 0), offset), nil
}

func numbers() *disk {
	return &disk{at: func(n int64) event.Event { return event.Event{Kind: event.Printed, Text: fmt.Sprint(n)} }}
}

func (d *disk) screen(t *Transcript) string {
	for read := t.Want(d); read != nil; read = t.Want(d) {
		page, _ := read()
		t.Take(page)
	}
	return ansi.Strip(strings.Join(styled.Texts(t.Rows()), "\n"))
}

// last returns the number at the foot of the screen, and checks that those above lead up to it.
func (d *disk) last(t *testing.T, log *Transcript) (last int) {
	t.Helper()
	for i, word := range strings.Fields(strings.ReplaceAll(d.screen(log), "·", "")) {
		n, _ := strconv.Atoi(word)
		if i > 0 && n != last+1 {
			t.Fatalf("%d follows %d", n, last)
		}
		last = n
	}
	if log.Held() > maxEntries {
		t.Fatalf("%d events are in memory", log.Held())
	}
	return last
}

func TestOpeningReadsOnlyTheEnd(t *testing.T) {
	d := numbers()
	if last := d.last(t, New(View{}, 0, 1_000_000)); last != 999_999 || d.reads > 3 {
		t.Errorf("shows %d after %d reads", last, d.reads)
	}
}

func TestScrollingThroughARunThatGrows(t *testing.T) {
	d, log := numbers(), New(View{}, 0, 6000)
	at := d.last(t, log)
	for at > 50 {
		log.Scroll(-20)
		if at -= 20; d.last(t, log) != at {
			t.Fatalf("going back, the foot is %d, want %d", d.last(t, log), at)
		}
	}
	if log.Append(d.between(6000, 12000)); d.last(t, log) != at {
		t.Fatal("new events moved the screen")
	}
	for log.Scrolled() {
		log.Scroll(20)
		if at = min(at+20, 11999); d.last(t, log) != at {
			t.Fatalf("going on, the foot is %d, want %d", d.last(t, log), at)
		}
	}
	if log.Append(d.between(12000, 20000)); d.last(t, log) != 19999 {
		t.Error("it does not follow again")
	}
}

func TestAReaderWhoScrolledIsNotMovedByAFlood(t *testing.T) {
	d, log := numbers(), New(View{}, 0, 100)
	d.screen(log)
	log.Scroll(-10)
	if log.Append(d.between(100, 9000)); d.last(t, log) != 89 {
		t.Error("the screen moved")
	}
	if log.Follow(); d.last(t, log) != 8999 {
		t.Error("it does not return to the end")
	}
}

func TestLargeEventsAreBoundedToo(t *testing.T) {
	text := strings.Repeat("x", 1<<20)
	d, log := &disk{at: func(int64) event.Event { return event.Event{Kind: event.Text, Text: text} }}, New(View{}, 0, 0)
	log.Append(d.between(0, 300))
	held := 0
	for _, e := range log.entries {
		held += len(e.Text)
	}
	if held == 0 || held > maxBytes {
		t.Errorf("%d bytes are held", held)
	}
}

func TestViews(t *testing.T) {
	events := []event.Event{
		{Kind: event.Begins, Agent: "a", Step: 1, Text: "[prompt]"},
		{Kind: event.Tool, Agent: "a", Step: 1, Session: "s1", Text: "[tool]"},
		{Kind: event.Text, Agent: "a", Step: 1, Session: "s1", Text: "[first]"},
		{Kind: event.Result, Agent: "a", Step: 1, Session: "s1", Text: "[first]"},
		{Kind: event.Result, Agent: "a", Step: 2, Session: "s2", Text: "[second]"},
		{Kind: event.Text, Agent: "b", Step: 3, Session: "s3", Text: "[other]"},
		{Kind: event.Asks, Text: "[question]"},
	}
	d := &disk{at: func(n int64) event.Event { return events[n] }}
	for view, want := range map[View]string{
		{}:                          "prompt first second other question ",
		{Details: true, Chat: true}: "prompt tool first second other ",
		{Role: "a"}:                 "prompt first second ",
		{Role: "a", Session: "s1"}:  "prompt first ",
	} {
		var got strings.Builder
		for _, part := range strings.Split(d.screen(New(view, 0, int64(len(events)))), "[")[1:] {
			word, _, _ := strings.Cut(part, "]")
			got.WriteString(word + " ")
		}
		if got.String() != want {
			t.Errorf("%+v shows %q, want %q", view, got.String(), want)
		}
	}
}
