// Package usage sums up what the turns of all epics consumed, by day, model and account.
package usage

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
)

// Figures are the sums of some turns.
type Figures struct {
	Turns  int   `json:"turns"`
	Input  int64 `json:"input"`
	Output int64 `json:"output"`
	Cached int64 `json:"cached"` // read and written
	// Cost is of the turns that have one, and nil if none has. Unpriced counts the others.
	Cost     *float64 `json:"cost"`
	Unpriced int      `json:"unpriced"`
}

func (f Figures) plus(g Figures) Figures {
	sum := Figures{f.Turns + g.Turns, f.Input + g.Input, f.Output + g.Output, f.Cached + g.Cached, cmp.Or(f.Cost, g.Cost), f.Unpriced + g.Unpriced}
	if f.Cost != nil && g.Cost != nil {
		sum.Cost = new(*f.Cost + *g.Cost)
	}
	return sum
}

// A Row is the figures of one day, model or account.
type Row struct {
	Name string `json:"name"`
	Figures
}

// A Report has a row for each day, oldest first, and for each model and account that was used.
type Report struct {
	Total    Figures `json:"total"`
	Runs     int     `json:"runs"`
	Days     []Row   `json:"days"`
	Models   []Row   `json:"models"`
	Accounts []Row   `json:"accounts"`
}

type key struct{ day, model, account string }

// epicTotals holds one epic's figures, as far as its events have been read.
type epicTotals struct {
	offset  int64
	figures totals
	closed  map[int]bool // the finished turns, by step

	bookings []epic.Booking // spending that no finished turn accounts for
	booked   int64          // the size of spend.jsonl when it was last read
}

type totals map[key]Figures

// A Ledger remembers what it has read, so that a later report reads only new events.
// The zero Ledger is ready, and safe for concurrent use.
type Ledger struct {
	mu    sync.Mutex
	epics map[string]*epicTotals // by the epic's folder
}

// Report covers the days up to and with now's, in local time. An imported epic
// was paid for by someone else, and is left out.
func (l *Ledger) Report(ctx context.Context, now time.Time, days int) (report Report, err error) {
	byDay, byModel, byAccount := map[string]Figures{}, map[string]Figures{}, map[string]Figures{}
	noon := time.Date(now.Year(), now.Month(), now.Day(), 12, 0, 0, 0, time.Local) // midnight may not exist
	for ago := range days {
		byDay[noon.AddDate(0, 0, -ago).Format(time.DateOnly)] = Figures{}
	}
	all, err := epic.All("")
	if err != nil {
		return report, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for s := range all {
		if ctx.Err() != nil {
			return report, context.Cause(ctx)
		} else if s.Imported || !s.EndedAt.IsZero() && s.EndedAt.Before(noon.AddDate(0, 0, -days)) {
			continue
		}
		before := report.Total.Turns
		for k, f := range l.read(s) {
			if day, shown := byDay[k.day]; shown {
				byDay[k.day] = day.plus(f)
				byModel[k.model] = byModel[k.model].plus(f)
				byAccount[k.account] = byAccount[k.account].plus(f)
				report.Total = report.Total.plus(f)
			}
		}
		report.Runs += min(report.Total.Turns-before, 1)
	}
	report.Days, report.Models, report.Accounts = rows(byDay), rows(byModel), rows(byAccount)
	return report, nil
}

func rows(byName map[string]Figures) []Row {
	all := []Row{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		all = append(all, Row{name, byName[name]})
	}
	return all
}

func (l *Ledger) read(summary epic.Summary) totals {
	dir := summary.Dir
	info, err := os.Stat(epic.EventsPath(dir))
	if err != nil {
		return nil
	}
	if l.epics == nil {
		l.epics = map[string]*epicTotals{}
	}
	s := l.epics[dir]
	if s == nil || info.Size() < s.offset {
		s = &epicTotals{figures: totals{}, closed: map[int]bool{}}
		l.epics[dir] = s
	}
	if info.Size() > s.offset {
		s.catchUp(epic.EventsPath(dir))
	}
	if info, err := os.Stat(filepath.Join(dir, epic.SpendFile)); err == nil && info.Size() != s.booked {
		s.bookings, s.booked = summary.Bookings(), info.Size()
	}
	// Drop the bookings of finished turns, which their events count. The rest belong to turns that
	// are running or were killed, to side questions, and to requests between turns.
	s.bookings = slices.DeleteFunc(s.bookings, func(b epic.Booking) bool { return b.Step != 0 && s.closed[b.Step] })
	all := maps.Clone(s.figures)
	for _, b := range s.bookings {
		all.add(b.At, b.Shares, min(b.Step, 1))
	}
	return all
}

// catchUp reads the new events. It skips a damaged line, and leaves an unfinished last one for the next call.
func (s *epicTotals) catchUp(path string) {
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	_, err = file.Seek(s.offset, io.SeekStart)
	for lines := bufio.NewReaderSize(file, 64<<10); err == nil; {
		var line []byte
		if line, err = lines.ReadBytes('\n'); err != nil {
			return
		}
		s.offset += int64(len(line))
		if !bytes.Contains(line, []byte(`"result"`)) && !bytes.Contains(line, []byte(`"failed"`)) {
			continue // most lines, which are not worth decoding
		}
		if e, err := event.Decode(line); err == nil && e.Usage != nil && (e.Kind == event.Result || e.Kind == event.Failed) {
			s.add(e)
		}
	}
}

func (s *epicTotals) add(e event.Event) {
	s.closed[e.Step] = true
	shares := e.Usage.Shares
	if len(shares) == 0 {
		whole := undivided(e)
		if whole.Cost == nil && e.Kind == event.Failed && whole.Tokens() == 0 {
			return // it never reached a model
		}
		shares = []event.Share{whole}
	}
	s.figures.add(e.At, shares, 1)
}

// undivided gives a turn that has no shares to the model that had most of its tokens.
func undivided(e event.Event) event.Share {
	u := e.Usage
	whole := event.Share{
		CLI: e.CLI, Account: e.Account, Model: cmp.Or(e.Model, e.CLI),
		Input: u.Input, Output: u.Output, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, Cost: u.Cost,
	}
	if len(u.Tokens) > 0 {
		whole.Model = slices.MaxFunc(slices.Sorted(maps.Keys(u.Tokens)), func(a, b string) int { return cmp.Compare(u.Tokens[a], u.Tokens[b]) })
	}
	return whole
}

// add counts a turn once, under its largest share, and once as unpriced if any share is.
func (b totals) add(at time.Time, shares []event.Share, turns int) {
	shares = slices.SortedStableFunc(slices.Values(shares), func(a, b event.Share) int { return cmp.Compare(b.Tokens(), a.Tokens()) })
	unpriced := turns
	for _, share := range shares {
		f := Figures{Turns: turns, Input: share.Input, Output: share.Output, Cached: share.CacheRead + share.CacheWrite, Cost: share.Cost}
		turns = 0
		if share.Cost == nil {
			f.Unpriced, unpriced = unpriced, 0
		}
		k := key{at.Local().Format(time.DateOnly), share.Model, share.CLI + "@" + cmp.Or(share.Account, "local")}
		b[k] = b[k].plus(f)
	}
}
