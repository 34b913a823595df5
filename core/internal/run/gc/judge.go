package gc

import (
	"context"
	"errors"

	"hmz.local/core/internal/machine/link"
)

// A kept is a reason to leave something alone, as against a failure.
type kept string

func (k kept) Error() string { return string(k) }

// keptIf turns an inspection into a reason. What cannot be inspected stays.
func keptIf(what string, err error) error {
	switch {
	case err != nil:
		return kept("it could not be checked: " + err.Error())
	case what != "":
		return kept(what)
	}
	return nil
}

// A candidate is any item but an epic.
type candidate struct {
	Item
	// usedBy reports whether a run has used it. Such a run keeps it for as long as it is live or can be resumed.
	usedBy func(*lineage) bool
	// inReach, unless nil, reports whether a live run may use it at any moment.
	inReach func(*lineage) bool
	// inspect, unless nil, returns a [kept] if it holds work.
	inspect func() error
	remove  func() error
}

// judge decides on a candidate, and carries that out.
func (c *collector) judge(ctx context.Context, one candidate) {
	if ctx.Err() != nil {
		return
	}
	if one.Changed.After(c.cutoff) {
		one.State = Recent
		c.items = append(c.items, one.Item)
		return
	}
	err := c.needed(one)
	if err == nil && one.inspect != nil {
		err = one.inspect()
	}
	if err == nil && c.Remove {
		err = c.removeUnneeded(one)
	}
	if err == nil || ctx.Err() == nil { // an interrupted git says nothing of the item
		c.settle(one.Item, err)
	}
}

// removeUnneeded looks at the runs again, with those that have used the item kept from being resumed.
func (c *collector) removeUnneeded(one candidate) error {
	for _, l := range c.census.lineages {
		if one.usedBy(l) {
			release, err := l.hold()
			if err != nil {
				return err
			}
			defer release()
		}
	}
	if err := c.census.refresh(); err != nil {
		return err
	}
	if err := c.needed(one); err != nil {
		return err
	}
	return one.remove()
}

func (c *collector) needed(one candidate) error {
	if one.inReach != nil && link.Serving(c.machine) {
		return kept("a run of another machine is at work here")
	}
	for _, l := range c.census.lineages {
		switch live := l.live(); {
		case live && one.usedBy(l):
			return kept("the live run " + l.name() + " uses it")
		case live && one.inReach != nil && one.inReach(l):
			return kept("the live run " + l.name() + " may use it")
		case l.resumable() && one.usedBy(l):
			return kept("a resume of " + l.name() + " needs it")
		}
	}
	return nil
}

func (c *collector) settle(item Item, err error) {
	switch _, isReason := errors.AsType[kept](err); {
	case isReason:
		item.State, item.Reason = Kept, err.Error()
	case err != nil:
		item.State, item.Reason = Failed, err.Error()
	case c.Remove:
		item.State = Removed
	default:
		item.State = Removable
	}
	c.items = append(c.items, item)
}
