package epic

import (
	"bytes"
	"os"
	"testing"
	"time"

	"hmz.local/core/internal/record/event"
)

func TestAKilledRunIsReadOncePerChange(t *testing.T) {
	t.Setenv("HUMANIZE_HOME", t.TempDir())
	w := create(t, NewName(time.Now()), "/w")
	s, _ := find(t, "")
	grow := func(n int64) {
		must(t, w.Write([]event.Event{{Kind: event.Text, At: s.BeganAt.Add(time.Duration(n) * time.Minute)}}))
		must(t, w.Book(Booking{ID: n, Shares: []event.Share{{Output: 5}}}))
	}
	expect := func(seconds float64, tokens int64) {
		t.Helper()
		if got := s.Spent(); got.Seconds != seconds || got.OutputTokens != tokens {
			t.Errorf("got %+v, want %v s and %d tokens", got, seconds, tokens)
		}
	}
	grow(1)
	expect(60, 5)
	grow(2)
	expect(120, 10)

	// A second reading would find nothing in these files.
	for _, path := range []string{EventsPath(s.Dir), s.Dir + "/" + SpendFile} {
		info, err := os.Stat(path)
		must(t, err)
		must(t, os.WriteFile(path, bytes.Repeat([]byte("\n"), int(info.Size())), 0o600))
		must(t, os.Chtimes(path, info.ModTime(), info.ModTime()))
	}
	expect(120, 10)
}
