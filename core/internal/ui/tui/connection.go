package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/itemlist"
	"hmz.local/core/internal/ui/tui/transcript"
)

// A killed run counts as live until its last process has gone, which takes
// about 2 s. The attempts to reconnect must go on for longer than that.
const (
	reconnectEvery = 500 * time.Millisecond
	maxLosses      = 10
)

// A connection follows the run on the screen, and sends it the user's requests.
// The methods that report on the run's state also work on a nil connection.
type connection struct {
	ctx     context.Context
	queue   *queue
	run     live.Run
	cancel  context.CancelFunc // stops the goroutine that follow started
	epic    epic.Summary
	status  live.Status
	over    bool // the run's last event has come, or its process has gone
	losses  int  // how many times in a row the connection has broken
	claimed bool // only this terminal may answer questions

	log       tabbedLog
	items     itemlist.List
	questions questionPanel
	asides    asides
}

// updated carries new events or a new status. Its next command waits for the following update.
type updated struct {
	from   *connection
	update live.Update
	next   tea.Cmd
}

// disconnected says that no more updates will come, or that an attempt to reconnect failed.
type disconnected struct {
	from *connection
	err  error
}

// reconnected carries the run, opened again after the connection broke.
type reconnected struct {
	from *connection
	run  live.Run
}

func connect(ctx context.Context, q *queue, a attached, details bool) *connection {
	c := &connection{ctx: ctx, queue: q, run: a.run, epic: a.run.Summary()}
	c.status.State = c.epic.State
	c.over = c.epic.State != epic.Running
	c.log = tabbedLog{chat: c.chat(), details: details, unread: map[string]bool{}}
	for _, record := range a.last {
		c.log.end = record.Next
		c.over = c.over || record.Kind == event.Ended
	}
	c.log.show(tab{})
	return c
}

func (c *connection) live() bool     { return c != nil && !c.over }
func (c *connection) chat() bool     { return c != nil && c.epic.Began.Flow == chatFlow }
func (c *connection) stopping() bool { return c.live() && c.status.State == live.Stopping }
func (c *connection) goesOn() bool   { return c.live() && !c.stopping() }

// animated reports whether the screen shows a spinner or a running clock for the run.
func (c *connection) animated() bool {
	return c != nil && (!c.over && c.status.Ticking || c.asides.waiting())
}

// question returns the question that a plain line would answer, or nil.
func (c *connection) question() *live.Question {
	if !c.live() {
		return nil
	}
	return c.questions.pick(c.status.Questions, c.log.tab)
}

// betweenTurns reports whether the run is a chat that waits for the next message.
func (c *connection) betweenTurns() bool {
	q := c.question()
	return c.chat() && q != nil && q.Role == ""
}

// alone reports whether no other front end is attached to the run.
func (c *connection) alone() bool { return len(c.status.Clients) <= 1 }

// endsOnLeaving reports whether the run is an idle chat that nobody else is in.
func (c *connection) endsOnLeaving() bool { return c.betweenTurns() && c.alone() }

func (c *connection) addressee() addressee {
	if q := c.question(); q != nil && !c.betweenTurns() {
		return addressee{run: true, question: q.ID}
	}
	return addressee{run: c.live()}
}

func (c *connection) tabs() []tab {
	return c.log.tabs(c.epic.Began.Agents, c.status.Sessions, c.status.Board.Items)
}

func (c *connection) hasBoard() bool { return c != nil && len(c.status.Board.Items) > 0 }

// chosenItem returns the name of the item under the board's cursor, or "".
func (c *connection) chosenItem() string { return c.items.Chosen(&c.status.Board) }

// target names the agent in view for the run. The run reads a role's name as the role, so an item of that name goes by its session.
func (c *connection) target() (string, error) {
	t := c.log.tab
	if !slices.ContainsFunc(c.epic.Began.Agents, func(a epic.FilledRole) bool { return a.Role == t.item }) {
		return t.target(), nil
	}
	if i := slices.IndexFunc(c.status.Sessions, func(s live.Session) bool { return t.includes(s) && !s.Since.IsZero() }); i >= 0 {
		return c.status.Sessions[i].Key, nil
	}
	return "", fmt.Errorf("no agent works on the item %q just now", t.item)
}

// clock returns the time to draw with. It stands still while the run waits, so
// that nothing changes on an idle screen.
func (c *connection) clock() time.Time {
	if c.live() && c.status.Ticking {
		return time.Now()
	}
	return c.status.At
}

// follow delivers the run's updates one at a time, so that a flood of events
// waits on disk and not in memory.
func (c *connection) follow() tea.Cmd {
	ctx, cancel := context.WithCancel(c.ctx)
	c.cancel = cancel
	updates := make(chan live.Update)
	var err error
	go func(run live.Run, offset int64) {
		defer close(updates)
		err = run.Follow(ctx, offset, func(u live.Update) error {
			u.Records = slices.Clone(u.Records)
			if u.Status != nil {
				u.Status = new(*u.Status)
			}
			select {
			case updates <- u:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}(c.run, c.log.end)
	var next tea.Cmd
	next = func() tea.Msg {
		if update, open := <-updates; open {
			return updated{c, update, next}
		}
		return disconnected{c, err}
	}
	return next
}

// apply takes in an update, and returns the terminal notification that it calls for, if any.
func (c *connection) apply(u live.Update, blurred bool) (alert tea.Cmd) {
	c.log.add(u.Records)
	for _, record := range u.Records {
		c.losses = 0
		// A chat asks for the next message after every reply. That is news only to a user who has looked away.
		reply := c.chat() && record.Kind == event.Asks && record.Agent == ""
		if record.Alerts() && (blurred || !reply) {
			alert = tea.Raw(progress.Alert(record.Event))
		}
		if record.Kind == event.Ended && record.Ending != nil {
			c.over = true
			c.status.State = string(record.Ending.How)
		}
	}
	if u.Status != nil {
		c.setStatus(*u.Status)
	}
	return alert
}

func (c *connection) setStatus(status live.Status) {
	before := c.question()
	if c.over && (status.State == epic.Running || status.State == live.Stopping) { // the status lags behind the last event
		status.State = c.status.State
		status.Ticking = false
	}
	c.status = status
	if q := c.question(); q == nil || before == nil || before.ID != q.ID {
		c.questions.option = 0
	}
	for _, s := range status.Sessions {
		if s.Key == c.log.tab.key && s.ID != c.log.tab.id {
			c.log.show(sessionTab(s))
		}
	}
}

// lost handles the end of the updates. It reconnects if the run may still be
// going, and otherwise marks the run as over and returns the error to show.
func (c *connection) lost(cause error, h host) (cmd tea.Cmd, err error) {
	switch state := c.status.State; {
	case state == epic.Unfinished:
		if !c.over {
			cmd = tea.Raw(progress.Alert(event.Event{Kind: event.Ended, Ending: &event.Ending{How: event.HowFailed, Reason: "its process has gone"}}))
		}
		err = errors.New("the run was killed, and its process has gone; /resume goes on from where it was")
	case c.over || state != epic.Running && state != live.Stopping:
		err = cause
	case c.losses >= maxLosses:
		c.status.State = "unreachable"
		err = fmt.Errorf("the run does not answer (%w); /epics tries again", cmp.Or(cause, errors.New("it closed the connection")))
	default:
		c.losses++
		return tea.Tick(reconnectEvery, func(time.Time) tea.Msg {
			run, err := h.attach(c.ctx, c.epic.Name)
			if err != nil {
				return disconnected{c, err}
			}
			return reconnected{c, run}
		}), nil
	}
	c.over = true
	return cmd, err
}

// rejoin follows the run again. The count of losses starts afresh once the new connection has held for a while.
func (c *connection) rejoin(run live.Run) tea.Cmd {
	c.close()
	c.run = run
	c.claimed = false
	losses := c.losses
	return tea.Batch(c.follow(), after(4*reconnectEvery, func() {
		if c.losses == losses {
			c.losses = 0
		}
	}))
}

// fillLog sizes the transcript, and reads from disk what it needs to fill that size.
func (c *connection) fillLog(width, height int, done func(error) tea.Cmd) tea.Cmd {
	log := c.log.Transcript
	log.Resize(width, height)
	log.HiddenQuestion = ""
	if q := c.question(); q != nil && fitsPanel(c.asker(q), q, width) {
		log.HiddenQuestion = q.ID
	}
	read := log.Want(c.run)
	if read == nil {
		return nil
	}
	return background(read, func(page transcript.Page, err error) tea.Cmd {
		log.Take(page)
		return done(err)
	})
}

// asker returns the heading of a question, such as "reviewer asks".
func (c *connection) asker(q *live.Question) string {
	title := progress.Dotted(itemlist.Shorten(q.Item, maxLabel), progress.Line(cmp.Or(q.Role, c.epic.Began.Flow), 24)) + " asks"
	if more := len(c.status.Questions) - 1; more > 0 {
		title += fmt.Sprintf(" (%d more wait)", more)
	}
	return title
}

// request calls the run after all earlier requests, and gives the outcome to done.
func (c *connection) request(call func(live.Run) error, done func(error) tea.Cmd) tea.Cmd {
	run := c.run // rejoin may replace c.run before the call is made
	return c.queue.add(func() error { return call(run) }, done)
}

// steer says text to the agent in view.
func (c *connection) steer(text string, done func(error) tea.Cmd) tea.Cmd {
	to, err := c.target()
	if err != nil {
		return done(err)
	}
	c.log.Follow()
	return c.request(func(run live.Run) error { return run.Say(c.ctx, to, text) }, func(err error) tea.Cmd {
		if err != nil && c.live() && len(c.tabs()) > 1 && c.log.tab.item == "" {
			err = fmt.Errorf("%w. Words go to the agent in view, and shift+tab turns to the next", err)
		}
		return done(err)
	})
}

// answer answers the open question, which is shown again if the run refuses the answer.
func (c *connection) answer(text string, done func(error) tea.Cmd) tea.Cmd {
	id := c.question().ID
	c.questions = questionPanel{answered: id}
	c.log.Follow()
	return c.request(func(run live.Run) error { return run.Answer(c.ctx, id, text) }, func(err error) tea.Cmd {
		if err != nil && c.questions.answered == id {
			c.questions.answered = ""
		}
		return done(err)
	})
}

func (c *connection) setClaim(claimed bool, done func(error) tea.Cmd) tea.Cmd {
	return c.request(func(run live.Run) error { return run.SetClaim(c.ctx, claimed) }, func(err error) tea.Cmd {
		if err == nil {
			c.claimed = claimed
		}
		return done(err)
	})
}

// queueStop stops the run once the lines typed before have reached it.
func (c *connection) queueStop(done func(error) tea.Cmd) tea.Cmd {
	return c.request(func(run live.Run) error { return run.Stop(c.ctx, false) }, done)
}

// stopNow stops the run, by force if it is stopping already. It bypasses the
// queue, which may be blocked on a run that is stuck.
func (c *connection) stopNow(done func(error) tea.Cmd) tea.Cmd {
	run := c.run
	force := c.stopping()
	return func() tea.Msg {
		err := run.Stop(c.ctx, force)
		return callback(func() tea.Cmd { return done(err) })
	}
}

// leave closes the connection after the queued requests. It first ends an idle
// chat that nobody else is in, by giving it an empty message.
func (c *connection) leave(done func(error) tea.Cmd) tea.Cmd {
	c.cancel()
	ends := c.endsOnLeaving()
	q := c.question()
	return c.request(func(run live.Run) error {
		defer c.close()
		if ends {
			return run.Answer(c.ctx, q.ID, "")
		}
		return nil
	}, done)
}

func (c *connection) close() {
	if c != nil {
		c.cancel()
		_ = c.run.Close() // the run goes on whether or not this succeeds
	}
}
