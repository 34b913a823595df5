package live

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"time"

	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/live/socket"
)

// patience is how long a front end waits for a run's first reply before it reads
// only the epic. The run's process may be suspended.
const patience = time.Second

// ErrOver is in the error of directing a run that has ended.
var ErrOver = errors.New("the run is over")

// ErrUnreachable is in the error of directing a run that goes on, but does not answer.
var ErrUnreachable = errors.New("cannot reach")

// An attachment is a front end's [Run]. It opens a connection for each request.
type attachment struct {
	summary epic.Summary
	token   string          // tells the run which connections are this front end's
	open    context.Context // ends with Close, and every connection with it
	close   context.CancelFunc
}

// Attach joins an epic, live or over, as a front end of some kind, such as
// "tui". ctx bounds only the joining.
func Attach(ctx context.Context, summary epic.Summary, kind string) (Run, error) {
	summary, err := epic.Open(summary.Dir)
	if err != nil {
		return nil, fmt.Errorf("cannot attach: %w; `hmz epic list` shows the runs", err)
	}
	a := &attachment{summary: summary, token: rand.Text()}
	a.open, a.close = context.WithCancel(context.WithoutCancel(ctx))
	// A run that cannot be reached can still be read. The fault is told only if the front end tries to direct it.
	if conn, _, err := a.send(a.open, request{Op: opJoin, Text: userName() + "@" + kind}); err == nil {
		_ = conn.SetReadDeadline(time.Now().Add(patience))
		_ = json.NewDecoder(conn).Decode(new(reply))
	}
	if ctx.Err() != nil {
		a.close()
		return nil, context.Cause(ctx)
	}
	return a, nil
}

func userName() string {
	name := cmp.Or(os.Getenv("HUMANIZE_NAME"), os.Getenv("LOGNAME"), os.Getenv("USER"))
	if name != "" {
		return name
	}
	if me, err := user.Current(); err == nil {
		name = me.Username
	}
	return cmp.Or(name, "somebody")
}

// send opens a connection that lasts until ctx ends, Close, or hangUp.
func (a *attachment) send(ctx context.Context, asked request) (conn net.Conn, hangUp func(), err error) {
	path := a.summary.Began.Socket
	if a.summary.State != epic.Running || EpicAt(path) != a.summary.Name {
		return nil, nil, errors.New("it has no socket")
	}
	if conn, _, err = socket.Dial(ctx, path); err != nil {
		return nil, nil, err
	}
	cut := func() { _ = conn.Close() }
	onEnd := context.AfterFunc(ctx, cut)
	onClose := context.AfterFunc(a.open, cut)
	hangUp = func() {
		onEnd()
		onClose()
		cut()
	}
	asked.Protocol = protocol
	asked.Ticket = a.summary.Began.Ticket
	asked.Client = a.token
	if err := json.NewEncoder(conn).Encode(asked); err != nil {
		hangUp()
		return nil, nil, err
	}
	return conn, hangUp, nil
}

func (a *attachment) call(ctx context.Context, asked request) (string, error) {
	if len(asked.Text) > maxText {
		return "", fmt.Errorf("the text is larger than %d MiB; put it in a file that the agent can read", maxText>>20)
	}
	var got reply
	conn, hangUp, err := a.send(ctx, asked)
	if err == nil {
		defer hangUp()
		err = json.NewDecoder(conn).Decode(&got)
	}
	switch {
	case err != nil:
		return "", cmp.Or(context.Cause(ctx), a.unreachable(err))
	case got.Error != "":
		return "", errors.New(got.Error)
	}
	return got.Text, nil
}

func (a *attachment) unreachable(why error) error {
	now, err := epic.Open(a.summary.Dir)
	if err == nil && now.State != epic.Running {
		return fmt.Errorf("%w (%s is %s); `hmz epic log %[2]s` shows what it did", ErrOver, now.Name, epic.Spoken(now.State))
	}
	return fmt.Errorf("%w %s: %w; if it still runs, signal its process on the machine that started it", ErrUnreachable, a.summary.Name, why)
}

func (a *attachment) tell(ctx context.Context, asked request) error {
	_, err := a.call(ctx, asked)
	return err
}

func (a *attachment) Summary() epic.Summary { return a.summary }

func (a *attachment) Before(offset int64, limit int) ([]Record, error) {
	return Before(a.summary.Dir, offset, limit)
}

func (a *attachment) Say(ctx context.Context, to, text string) error {
	return a.tell(ctx, request{Op: opSay, To: to, Text: text})
}

func (a *attachment) Answer(ctx context.Context, question, text string) error {
	return a.tell(ctx, request{Op: opAnswer, To: question, Text: text})
}

func (a *attachment) Stop(ctx context.Context, force bool) error {
	return a.tell(ctx, request{Op: opStop, On: force})
}

func (a *attachment) SetAway(ctx context.Context, away bool) error {
	return a.tell(ctx, request{Op: opAway, On: away})
}

func (a *attachment) SetClaim(ctx context.Context, claimed bool) error {
	return a.tell(ctx, request{Op: opClaim, On: claimed})
}

func (a *attachment) Aside(ctx context.Context, to, question string) (string, error) {
	return a.call(ctx, request{Op: opAside, To: to, Text: question})
}

func (a *attachment) Close() error {
	a.close()
	return nil
}

// poll is how often a follower looks at the epic of a run that has no socket to wake it.
const poll = 200 * time.Millisecond

func (a *attachment) Follow(ctx context.Context, offset int64, each func(Update) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.open, cancel)()
	file, err := openEvents(a.summary.Dir)
	if err != nil {
		return err
	}
	defer file.Close()
	if offset, err = lineEnd(file, offset); err != nil {
		return err
	}
	f := &follower{tail: newTail(file, offset), each: each}
	if err := f.listen(ctx, a); err != nil {
		return err
	}
	return f.finish(ctx, a.summary.Dir)
}

// awaitLastEvent waits for the closing event of a run that has only just ended. That is written after the ending in its record.
func awaitLastEvent(dir string) {
	for deadline := time.Now().Add(patience); epic.IsHeld(dir) && time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if last, err := Before(dir, -1, 1); err != nil || len(last) == 1 && last[0].Kind == event.Ended {
			return
		}
	}
}

// A follower hands a run's events and statuses to one caller of Follow.
type follower struct {
	tail
	each func(Update) error
	told bool // each has had a status
}

// listen follows a run for as long as it answers.
func (f *follower) listen(ctx context.Context, a *attachment) error {
	conn, hangUp, err := a.send(ctx, request{Op: opWatch})
	if err != nil {
		return nil //nolint:nilerr // finish reads the epic instead
	}
	defer hangUp()
	replies := make(chan reply)
	go func() {
		defer close(replies)
		for in := json.NewDecoder(conn); ; {
			var got reply
			if in.Decode(&got) != nil {
				return
			}
			select {
			case replies <- got:
			case <-ctx.Done():
				return
			}
		}
	}()
	silent := time.After(patience) // only the first reply has a time limit
	for ; err == nil; silent = nil {
		select {
		case got, open := <-replies:
			if !open {
				return nil
			}
			err = f.deliver(ctx, got.Status)
		case <-silent:
			err = f.deliver(ctx, recorded(a.summary))
		}
	}
	return err
}

// finish follows a run that is over, or has no socket, or whose last processes are ending.
func (f *follower) finish(ctx context.Context, dir string) error {
	for {
		now, err := epic.Open(dir)
		if err != nil {
			return err
		}
		if now.State != epic.Running {
			awaitLastEvent(dir)
		}
		var first *Status
		if !f.told {
			first = recorded(now)
		}
		if err := f.deliver(ctx, first); err != nil {
			return err
		}
		if now.State != epic.Running {
			if first != nil {
				return nil
			}
			return f.each(Update{Status: recorded(now)})
		}
		select {
		case <-time.After(poll):
		case <-ctx.Done():
		}
	}
}

// deliver hands over all the new events in batches. status, unless nil, goes with the first batch.
func (f *follower) deliver(ctx context.Context, status *Status) (err error) {
	f.told = f.told || status != nil
	for more := true; more && err == nil; status = nil {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		var records []Record
		records, more, err = f.next()
		if err == nil && (len(records) > 0 || status != nil) {
			err = f.each(Update{records, status})
		}
	}
	return err
}

// recorded returns the status as far as the epics of a run, and of those that it resumes, tell it.
func recorded(s epic.Summary) *Status {
	status := &Status{State: s.State, Budget: s.Began.Budget, At: time.Now()}
	status.Board, _ = board.Read(s.Dir, MaxItems) // a damaged board leaves the rest of the status good
	var err error
	for err == nil {
		if last, _ := Before(s.Dir, End, 1); len(last) > 0 && last[0].Kind == event.Ended && last[0].Usage != nil {
			status.Usage.Add(*last[0].Usage)
		}
		if s.Usage == nil { // it was killed, or does not answer
			status.Usage.Add(s.BookedUsage())
		}
		status.Seconds += s.Spent().Seconds
		if s.Began.PickedUp == "" || s.Began.PickedUp >= s.Name {
			break
		}
		s, err = epic.Open(s.EarlierDir())
	}
	return status
}

// Now returns a run's present status.
func Now(ctx context.Context, run Run) (status Status, err error) {
	enough := errors.New("enough")
	err = run.Follow(ctx, End, func(first Update) error {
		status = *first.Status
		return enough
	})
	if errors.Is(err, enough) {
		err = nil
	}
	return status, err
}
