package main

import (
	"fmt"
	"strings"
	"testing"
)

// A soak that passes must mean something, so each of its checks is shown a fault.
func TestSoakFindsLostAndRepeatedTurns(t *testing.T) {
	const a, again, b = "100000 a", "100000 z", "100001 b"
	const whole = "echo 100000\necho 100001"
	type list = []string
	for want, c := range map[string]struct {
		answers, executions, shown list
		history                    string
	}{
		"<nil>":                    {list{again, b}, list{a, again, b}, list{again}, whole},
		"1 answers for 2":          {list{a}, list{a, b}, nil, whole},
		"which last ran as":        {list{a, b}, list{a, again, b}, nil, whole},
		"ran again after":          {list{again, b}, list{a, b, again}, nil, whole},
		`finished as "100000 a"`:   {list{again, b}, list{a, again, b}, list{a, again}, whole},
		`finished as "100001 b"`:   {list{a, b}, list{a, b}, list{b, b}, whole},
		"conversation has lost tu": {list{a, b}, list{a, b}, nil, "echo 100001"},
	} {
		if got := fmt.Sprint(checkTurns(2, c.answers, c.executions, c.shown, c.history)); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestSoakFindsGrowingDescriptors(t *testing.T) {
	steady, leaking := &gauge{}, &gauge{}
	for n := range 30 {
		steady.counts, leaking.counts = append(steady.counts, float64(20+n%3)), append(leaking.counts, float64(20+n/5))
	}
	if _, _, err := (gauges{1: steady}).worst(); err != nil {
		t.Error(err)
	}
	if _, _, err := (gauges{1: steady, 2: leaking}).worst(); err == nil {
		t.Error("a leak passed")
	}
}

func TestSoakFindsLostAndRepeatedLandings(t *testing.T) {
	const a, again, b = "100000 a", "100000 z", "100001 b"
	type list = []string
	for want, c := range map[string]struct{ changed, shown list }{
		"<nil>":                   {list{b, again}, list{a, again, b}},
		"item 100001":             {list{a}, list{a, b}},
		`last done as "100000 z"`: {list{a, b}, list{a, again, b}},
		"4 lines":                 {list{a, again, a, b}, list{a, again, b}},
	} {
		if got := fmt.Sprint(checkLanded(2, c.changed, c.shown)); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
