package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/ui/progress"
)

func detailsFlag() cli.Flag {
	return toggle("details", "also show the flow's bookkeeping commands, and its stack trace when an item fails")
}

// wholeBoard returns the board of the epic in dir. It is empty if there is no epic yet, or if the
// board is damaged, which `hmz epic show` reports.
func wholeBoard(dir string) board.Board {
	if dir == "" {
		return board.Board{}
	}
	whole, _ := board.Read(dir, 0)
	return whole
}

// An epicLogger prints an epic's events, or those of one item.
type epicLogger struct {
	summary epic.Summary
	item    string // "" for the whole run
	sink    event.Sink
}

func (a *app) newLogger(c *cli.Context, out io.Writer, summary epic.Summary) (*epicLogger, error) {
	l := &epicLogger{summary: summary}
	if c.IsSet("item") {
		var err error
		if l.item, err = findItem(summary, c.String("item")); err != nil {
			return nil, refused(err)
		}
	}
	if c.Bool("json") {
		l.sink = event.NewEncoder(a.jsonOut(), summary.Name, event.Public)
		return l, nil
	}
	l.sink = progress.New(out, progress.Options{
		Name: "hmz", Detail: progress.Transcript, Details: c.Bool("details"), Colour: progress.Colour(a.Getenv, isTerminal(a.Out)),
		Board: func() board.Board { return wholeBoard(summary.Dir) }, OneItem: l.item != "",
	})
	return l, nil
}

// findItem returns the name of the item that has that name, or of the only one whose name ends in it.
func findItem(summary epic.Summary, text string) (string, error) {
	const most = 20
	whole, err := board.Read(summary.Dir, 0)
	if err != nil {
		return "", err
	}
	names := each(whole.Items, func(item board.Item) string { return item.Name })
	matches := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.HasSuffix(name, board.Separator+text) })
	switch {
	case slices.Contains(names, text):
		return text, nil
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return "", fmt.Errorf("%q may mean %d items; name one:\n%s", text, len(matches), strings.Join(matches[:min(len(matches), most)], "\n"))
	case len(names) == 0:
		return "", fmt.Errorf("%s has named no item of work; leave --item out", summary.Name)
	}
	hint := "`hmz epic show " + summary.Name + "` lists them"
	if nearest := suggest.Nearest(text, names); nearest != "" {
		hint = fmt.Sprintf("did you mean %q?", nearest)
	}
	return "", fmt.Errorf("the run has no item %q; %s", progress.Line(text, proseWidth), hint)
}

// skips reports whether an event is left out. The run's end never is.
func (l *epicLogger) skips(r live.Record) bool {
	return l.item != "" && r.Kind != event.Ended && !board.Within(r.Item, l.item)
}

func (l *epicLogger) write(records ...live.Record) error {
	return l.sink.Write(each(slices.DeleteFunc(slices.Clone(records), l.skips), func(r live.Record) event.Event { return r.Event }))
}

// tail prints what --tail asks for, if anything, and returns where that ends.
func (l *epicLogger) tail(c *cli.Context) (end int64, err error) {
	const batch = 1000
	limit, err := limitOf(c, "tail")
	if err != nil || !c.IsSet("tail") {
		return 0, err
	}
	size := min(limit, batch)
	if l.item != "" { // most events are those of other items
		size = batch
	}
	var kept []live.Record
	for before := int64(live.End); len(kept) < limit; {
		records, err := live.Before(l.summary.Dir, before, size)
		if err != nil {
			return 0, err
		}
		if len(records) == 0 {
			break
		}
		before = records[0].Offset
		end = max(end, records[len(records)-1].Next)
		kept = append(slices.DeleteFunc(records, l.skips), kept...)
	}
	return end, l.write(kept[max(0, len(kept)-limit):]...)
}

func (a *app) epicLog(c *cli.Context, summary epic.Summary) error {
	if summary.Python {
		a.tell("hmz epic log: the Python humanize wrote this epic, and kept no events; `hmz epic trace %s` has its conversations", summary.Name)
	}
	out := bufio.NewWriter(a.Out)
	logger, err := a.newLogger(c, out, summary)
	if err != nil {
		return err
	}
	if c.IsSet("tail") {
		_, err := logger.tail(c)
		return errors.Join(err, out.Flush())
	}
	for e, err := range summary.Events() {
		if err == nil {
			err = logger.write(live.Record{Event: e})
		}
		if err != nil {
			return errors.Join(fmt.Errorf("epic %s: %w", summary.Name, err), out.Flush())
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	if summary.EndedAt.IsZero() {
		a.tell("hmz epic log: this epic is %s", epic.Spoken(summary.State))
	}
	return nil
}

// epicFollow prints a run from its start to its end. With no run live, that is the newest.
func (a *app) epicFollow(c *cli.Context, workspace string) error {
	summary, err := findLive(workspace, c.Args().First())
	if errors.Is(err, errNoneLive) {
		summary, err = epic.Find(workspace, "")
	}
	if err != nil {
		return refused(err)
	}
	logger, err := a.newLogger(c, a.Out, summary)
	if err != nil {
		return err
	}
	run, err := live.Attach(c.Context, summary, "cli")
	if err != nil {
		return err
	}
	defer run.Close()
	offset, err := logger.tail(c)
	if err != nil {
		return err
	}
	var state, hinted string
	err = run.Follow(c.Context, offset, func(u live.Update) error {
		if err := logger.write(u.Records...); err != nil || u.Status == nil {
			return err
		}
		if open := u.Status.Questions; len(open) > 0 && open[0].ID != hinted {
			hinted = open[0].ID
			a.tell("hmz epic log: answer with: hmz epic answer --question %s %s TEXT", hinted, summary.Name)
		}
		state = u.Status.State
		return nil
	})
	if err == nil && state == epic.Unfinished {
		a.tell("hmz epic log: this epic is %s", epic.Killed)
	}
	return err
}
