package web

import (
	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/run/overview"
	"hmz.local/core/internal/ui/advice"
)

// A run words its notes and its end for the command line, and its record keeps them so. The
// functions here reword the fields that hold hmz's own words. None changes what it is given.

func viewForPage(view epic.View) epic.View {
	view.Reason = advice.ForPage(view.Reason)
	return view
}

func runForPage(run overview.Run) overview.Run {
	run.View = viewForPage(run.View)
	run.Chain = convert(run.Chain, func(link overview.Link) overview.Link {
		link.Reason = advice.ForPage(link.Reason)
		return link
	})
	return run
}

func eventForPage(e event.Event) event.Event {
	switch e.Kind {
	case event.Note, event.Notice, event.Failed, event.ItemEnds:
		e.Text = advice.ForPage(e.Text)
	}
	if e.Ending != nil {
		ending := *e.Ending
		ending.Reason = advice.ForPage(ending.Reason)
		e.Ending = &ending
	}
	return e
}

func boardForPage(b board.Board) board.Board {
	b.Items = convert(b.Items, func(item board.Item) board.Item {
		item.Status = advice.ForPage(item.Status)
		return item
	})
	return b
}

func statusForPage(status live.Status) live.Status {
	status.Board = boardForPage(status.Board)
	return status
}
