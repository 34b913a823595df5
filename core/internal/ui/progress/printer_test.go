package progress

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"hmz.local/core/internal/record/event"
)

// writes keeps each write apart.
type writes []string

func (w *writes) Write(p []byte) (int, error) {
	*w = append(*w, string(p))
	return len(p), nil
}

func sample() []event.Event {
	usage := &event.Usage{Input: 1000, CacheRead: 39_000, Output: 1200, Cost: new(0.61)}
	batch := []event.Event{
		{Kind: event.Begins, Text: "the prompt"},
		{Kind: event.Tool, Text: "Bash " + strings.Repeat("x", 500)},
		{Kind: event.Text, Text: "Fixed.\nhmz exec: done"},
		{Kind: event.Result, Text: "Fixed.\nhmz exec: done", Usage: usage, Model: "large"},
		{Kind: event.Ends, Seconds: 74},
		{Kind: event.Printed, Text: "round\a 2"},
		{Kind: event.Ended, Usage: usage, Ending: &event.Ending{How: event.HowStopped, Reason: "out of time"}},
	}
	for i := range batch {
		batch[i].At, batch[i].Agent = time.Unix(int64(i), 0), "actor"
	}
	return batch
}

const closing = "hmz exec: stopped -- out of time\nhmz exec: total 6s · input 40.0k · output 1.2k · $0.61\n"

func TestABatchIsOneWrite(t *testing.T) {
	steps := "● actor is working\n● Bash(" + strings.Repeat("x", lineWidth-1) + "…)\n● Fixed.\n  hmz exec: done\n" +
		"✻ input 40.0k · output 1.2k · $0.61 · large · actor\n✻ Worked for 74s · actor\n"
	for detail, want := range map[Detail]string{Notes: "round 2\n" + closing, Steps: steps + "round 2\n" + closing} {
		var got writes
		if err := New(&got, Options{Name: "hmz exec", Detail: detail}).Write(sample()); err != nil || !slices.Equal(got, writes{want}) {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
}

func TestResultsAreExactAndKeepTheirPlace(t *testing.T) {
	var both, results writes
	_ = New(&both, Options{Name: "hmz exec", Detail: Steps, Results: io.MultiWriter(&both, &results)}).Write(sample())
	if !slices.Equal(results, writes{"Fixed.\nhmz exec: done\n", "round\a 2\n"}) {
		t.Errorf("the results are %q", results)
	}
	if all := strings.Join(both, ""); !strings.HasSuffix(all, "74s · actor\nround\a 2\n"+closing) {
		t.Errorf("one file for both streams holds %q", all)
	}
}

func TestTheClockYieldsToAQuestion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen writes
		p := New(&screen, Options{Detail: Steps, Clock: true})
		after := func(d time.Duration) string {
			time.Sleep(d)
			synctest.Wait()
			p.mu.Lock()
			defer p.mu.Unlock()
			return screen[len(screen)-1]
		}
		_ = p.Write([]event.Event{{Kind: event.Begins, Agent: "actor", At: time.Now()}})
		if got, want := after(2*time.Second), eraseLine+wrapOff+"✻ Working for 2s · actor"+wrapOn; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		done := p.Prompt("Sure?", nil)
		if got, want := after(time.Minute), eraseLine+"? Sure?\n> "; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		done(true)
		if got := after(time.Second); !strings.Contains(got, "63s") {
			t.Errorf("the clock came back as %q", got)
		}
		_ = p.Write([]event.Event{{Kind: event.Ends, Agent: "actor"}})
		if got, want := after(time.Minute), eraseLine+"✻ Worked for 0s · actor\n"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func BenchmarkWrite(b *testing.B) {
	p, batch := New(io.Discard, Options{Detail: Steps, Colour: true}), sample()
	for b.Loop() {
		_ = p.Write(batch)
	}
}
