package live

import (
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func begin(t *testing.T) (*epic.Writer, Run) {
	t.Helper()
	t.Setenv("HUMANIZE_HOME", t.TempDir())
	record, err := epic.Create("e", epic.Began{Workspace: "/w"})
	must(t, err)
	run, err := Attach(t.Context(), epic.Summary{Dir: record.Dir()}, "test")
	must(t, err)
	t.Cleanup(func() { must(t, run.Close()) })
	return record, run
}

func TestPagingBackGivesWhatFollowingDoes(t *testing.T) {
	record, run := begin(t)
	const count = 60
	for i := range count { // some are several windows long
		must(t, record.Write([]event.Event{{Kind: event.Asks, Step: i, Text: strings.Repeat("é", i*i*i%(2*window)), Options: []string{"a", "b"}}}))
	}
	file, err := os.OpenFile(epic.EventsPath(record.Dir()), os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	_, err = file.WriteString("damaged\n{\"at\":1,\"kind\":\"torn\"}")
	must(t, errors.Join(err, file.Close(), record.Held().Close())) // as a kill leaves it

	var followed, paged []Record
	var state string
	must(t, run.Follow(t.Context(), 0, func(u Update) error {
		if followed = append(followed, u.Records...); u.Status != nil {
			state = u.Status.State
		}
		return nil
	}))
	for offset := int64(End); offset != 0; offset = paged[0].Offset {
		page, err := run.Before(offset, 7)
		must(t, err)
		if len(page) == 0 || len(page) > 7 {
			t.Fatalf("%d events before %d", len(page), offset)
		}
		paged = append(page, paged...)
	}
	if len(followed) != count || !reflect.DeepEqual(followed, paged) || len(paged[0].Options) != 2 || state != epic.Unfinished {
		t.Errorf("followed %d events and paged %d, of %d; the state is %s", len(followed), len(paged), count, state)
	}
	if err := run.Say(t.Context(), "", "hello"); !errors.Is(err, ErrOver) {
		t.Errorf("speaking to a killed run: %v", err)
	}
}

func TestARunWithNoSocketCanStillBeFollowed(t *testing.T) {
	record, run := begin(t)
	if err := run.Stop(t.Context(), false); err == nil || !strings.Contains(err.Error(), "no socket") {
		t.Errorf("stopping it: %v", err)
	}
	var states []string
	var last Status
	must(t, run.Follow(t.Context(), End, func(u Update) error {
		if u.Status == nil {
			return nil
		}
		if last, states = *u.Status, append(states, u.Status.State); len(states) > 1 {
			return nil
		}
		return record.End(event.Event{At: time.Now(), Kind: event.Ended, Usage: &event.Usage{Output: 7}, Ending: &event.Ending{How: event.HowDone}})
	}))
	if strings.Join(states, " ") != "running done" || last.Usage.Output != 7 {
		t.Errorf("the states were %v, and the last status %+v", states, last)
	}
}

func TestWakingNobodyAllocatesNothing(t *testing.T) {
	if allocs := testing.AllocsPerRun(100, new(Server).Wake); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

// BenchmarkServer is what a run pays for being attachable.
func BenchmarkServer(b *testing.B) {
	b.Setenv("TMPDIR", b.TempDir())
	for b.Loop() {
		var s Server
		if _, _, err := s.Listen("e"); err != nil {
			b.Fatal(err)
		}
		s.Serve(nil)
		s.Close()
	}
}
