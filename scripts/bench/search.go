package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

func init() { measurements["search"] = searching }

// searching measures the web's routes on made-up runs, in which each turn has a session of its own and 2 KB of events.
func searching(l *lab) ([]figure, error) {
	long, longErr := l.talkativeEpic(10_000)
	short, err := l.talkativeEpic(100)
	if err := errors.Join(longErr, err); err != nil {
		return nil, err
	}
	server := l.command(filepath.Join(l.bin, "hmz"), "web", "--no-open")
	get, err := signIn(server)
	if server.Process != nil {
		defer func() { _, _ = server.Process.Kill(), server.Wait() }()
	}
	if err != nil {
		return nil, explain(server, err)
	}
	once := func(route, want string) func(string) error {
		return func(run string) error {
			_, err := get("/api/runs/"+run+"/"+route, want)
			return err
		}
	}
	toTheEnd := func(run string) error {
		for cursor := ""; ; {
			body, err := get("/api/runs/"+run+"/search?q=absent&cursor="+cursor, `"hits":[]`)
			_, cursor, _ = strings.Cut(body, `"cursor":"`)
			if cursor, _, _ = strings.Cut(cursor, `"`); cursor == "" || err != nil {
				return err
			}
		}
	}
	var figures []figure
	for _, m := range []struct {
		name   string
		ask    func(run string) error
		target float64
	}{
		{"first hits, of a word in every turn", once("search?q=parser", `"match"`), 3},
		{"first hits, of a word in one turn of 100", once("search?q=marmalade", `"match"`), 3},
		{"a search with no hit", toTheEnd, 110},
		{"a page of the timeline", once("timeline?limit=100", `"turn"`), 3},
	} {
		ms, err := medians(21, func() error { return m.ask(long) }, func() error { return m.ask(short) })
		if err != nil {
			return nil, err
		}
		figures = append(figures, figure{name: m.name + ", 10,000 turns", unit: "ms", value: ms[0], baseline: ms[1], against: "100 turns", target: m.target})
	}
	return figures, nil
}

// talkativeEpic writes an ended epic of so many turns.
func (l *lab) talkativeEpic(turns int) (name string, err error) {
	var record, events strings.Builder
	began := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	fmt.Fprintf(&record, `{"event":"began","at":%q,"flow":"long","workspace":%q,"fenced":true}`+"\n", began.Format(time.RFC3339), l.path("work"))
	for turn := 1; turn <= turns; turn++ {
		tell := func(kind, text string) {
			fmt.Fprintf(&events, epicEvent, float64(began.Unix()+int64(turn)), kind, text, turn)
		}
		fmt.Fprintf(&record, `{"event":"opened","agent":"agent","backend":"claude","session":"s%d","where":"sessions/claude"}`+"\n", turn)
		answer := "I mended the parser. " + strings.Repeat("All the tests pass now. ", 20)
		if turn%100 == 50 {
			answer += "Marmalade."
		}
		tell("begins", "go on")
		tell("tool", "Bash go test ./...")
		tell("text", answer)
		tell("result", answer)
		tell("ends", "")
	}
	record.WriteString(`{"event":"ended","how":"done"}` + "\n")
	name = fmt.Sprintf("20260101T000000.000Z-5%05x", turns)
	dir := filepath.Join(l.path("home/.hmz/epics"), strings.ReplaceAll(l.path("work"), "/", "-"), name)
	return name, errors.Join(
		os.MkdirAll(dir, 0o700),
		os.WriteFile(filepath.Join(dir, "events.jsonl"), []byte(events.String()), 0o600),
		os.WriteFile(filepath.Join(dir, "epic.jsonl"), []byte(record.String()), 0o600),
	)
}
