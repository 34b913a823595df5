package live

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
)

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
	var err error
	for err == nil {
		if last, _ := Before(s.Dir, End, 1); len(last) > 0 && last[0].Kind == event.Ended && last[0].Usage != nil {
			status.Usage.Add(*last[0].Usage)
		}
		if s.Usage != nil {
			status.Seconds += s.Usage.Seconds
		}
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
