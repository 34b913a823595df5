// Package search finds a phrase in the transcripts of runs, newest first. It keeps no index. It reads each
// events.jsonl from its end, decodes only the lines that may fit, and answers in pages of bounded cost.
package search

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"math"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
)

// The bounds of a phrase, in bytes.
const shortest, longest = 2, 200

// The most that a page reads: in all, and after its first hit.
const (
	mostRead     = 16 << 20
	mostAfterHit = 128 << 10
	epicCost     = 8 << 10 // what opening an epic counts as
)

// around is how many bytes of a text a hit has on each side of the phrase.
const around = 80

// A Query asks for one page of hits.
type Query struct {
	Phrase string // in any case
	Item   string // "" is the whole run
	Limit  int
	Cursor string // of the page before, or ""
	// Reword, if set, gives an event as the front end shows it. A hit is in both wordings, and quotes this one.
	Reword func(event.Event) event.Event
}

// A Hit is an event whose text has the phrase.
type Hit struct {
	Run    string     `json:"run"` // the epic
	Flow   string     `json:"flow"`
	Task   string     `json:"task"`   // its start
	Offset int64      `json:"offset"` // in events.jsonl
	At     time.Time  `json:"at"`
	Kind   event.Kind `json:"kind"`
	Agent  string     `json:"agent"`
	Item   string     `json:"item"`
	Step   int        `json:"step"`
	// Match is the phrase as the text first has it, between Before and After.
	Before string `json:"before"`
	Match  string `json:"match"`
	After  string `json:"after"`
}

// A Page is some hits. It may have none although more is left to search.
type Page struct {
	Hits   []Hit  `json:"hits"`
	Cursor string `json:"cursor"` // "" once all has been searched
}

// A BadQueryError says what is wrong with a query.
type BadQueryError struct{ error }

// Find searches epics, which must come newest first. It leaves housekeeping out.
func Find(ctx context.Context, epics iter.Seq[epic.Summary], q Query) (Page, error) {
	if len(q.Phrase) > longest || len(strings.TrimSpace(q.Phrase)) < shortest || !utf8.ValidString(q.Phrase) {
		return Page{}, BadQueryError{fmt.Errorf("give a phrase of %d to %d bytes to search for", shortest, longest)}
	}
	from, offset, err := readCursor(q.Cursor)
	if err != nil {
		return Page{}, err
	}
	phrase := strings.ToLower(q.Phrase)
	f := &finder{Query: q, Hits: []Hit{}, phrase: phrase, clue: []byte(clueOf(phrase)), left: mostRead}
	for s := range epics {
		if ctx.Err() != nil {
			return Page{}, context.Cause(ctx)
		}
		end := int64(math.MaxInt64)
		switch {
		case from != "" && s.Name > from:
			continue
		case s.Name == from:
			end = offset
		}
		f.left -= epicCost
		if end, err = f.search(s, end); err != nil {
			return Page{}, fmt.Errorf("cannot search %s: %w", s.Name, err)
		}
		if end > 0 {
			return Page{f.Hits, fmt.Sprintf("%s:%d", s.Name, end)}, nil
		}
	}
	return Page{Hits: f.Hits}, nil
}

// readCursor returns the epic in which a search goes on, and the offset before which it does.
func readCursor(cursor string) (name string, offset int64, err error) {
	if cursor == "" {
		return "", 0, nil
	}
	name, number, _ := strings.Cut(cursor, ":")
	offset, err = strconv.ParseInt(number, 10, 64)
	if err != nil || offset < 0 || name == "" {
		return "", 0, BadQueryError{fmt.Errorf("%.60q is no cursor; give that of the page before, or none", cursor)}
	}
	return name, offset, nil
}

// clueOf returns the longest part of a phrase that events.jsonl spells as it is.
func clueOf(phrase string) (clue string) {
	escaped := func(r rune) bool {
		return r < ' ' || r == '"' || r == '\\' || 0x7f <= r && r < 0xa0 || r == '\u2028' || r == '\u2029' || r == utf8.RuneError
	}
	for part := range strings.FieldsFuncSeq(phrase, escaped) {
		if len(part) > len(clue) {
			clue = part
		}
	}
	return clue
}

// A finder fills one page.
type finder struct {
	Query
	Hits   []Hit
	phrase string // in lower case
	clue   []byte
	left   int         // how many more bytes it may read
	answer event.Event // the last hit that was a turn's answer
}

func (f *finder) isFull() bool { return f.left <= 0 || len(f.Hits) >= f.Limit }

// search takes the hits of an epic before an offset. It returns the offset at which the page became full, or 0.
func (f *finder) search(s epic.Summary, end int64) (int64, error) {
	file, err := os.Open(epic.EventsPath(s.Dir))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	lines := backwardLines{file: file, start: min(end, info.Size())}
	for lines.end() > 0 && !f.isFull() {
		line, err := lines.previous()
		if err != nil {
			return 0, err
		}
		f.left -= len(line)
		if bytes.Contains(bytes.ToLower(line), f.clue) {
			f.take(s, line, lines.end())
		}
	}
	return lines.end(), nil
}

// take adds the hit of a line, if it has one.
func (f *finder) take(s epic.Summary, line []byte, offset int64) {
	e, err := event.Decode(line)
	if err != nil || e.Housekeeping || f.Item != "" && !board.Within(e.Item, f.Item) {
		return
	}
	if f.Reword != nil {
		e = f.Reword(e)
	}
	start, end, found := index(e.Text, f.phrase)
	if !found || e.Kind == event.Text && e.Step == f.answer.Step && e.Text == f.answer.Text { // an answer repeats the last message
		return
	}
	if e.Kind == event.Result {
		f.answer = e
	}
	f.left = min(f.left, mostAfterHit)
	f.Hits = append(f.Hits, Hit{
		Run: s.Name, Flow: s.Began.Flow, Task: fmt.Sprintf("%.200s", s.Began.Task),
		Offset: offset, At: e.At, Kind: e.Kind, Agent: e.Agent, Item: e.Item, Step: e.Step,
		Before: strings.ToValidUTF8(e.Text[max(0, start-around):start], ""),
		Match:  e.Text[start:end],
		After:  strings.ToValidUTF8(e.Text[end:min(len(e.Text), end+around)], ""),
	})
}

// index returns where text first has a phrase that is in lower case. It counts in characters, since a letter
// may have another length in its other case.
func index(text, phrase string) (start, end int, found bool) {
	before, _, found := strings.Cut(strings.ToLower(text), phrase)
	if !found {
		return 0, 0, false
	}
	start = skip(text, 0, utf8.RuneCountInString(before))
	return start, skip(text, start, utf8.RuneCountInString(phrase)), true
}

func skip(text string, offset, characters int) int {
	for range characters {
		_, size := utf8.DecodeRuneInString(text[offset:])
		offset += size
	}
	return offset
}
