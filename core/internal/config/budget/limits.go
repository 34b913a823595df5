// Package budget reads the limits of a run or a turn and counts what is spent
// against them.
package budget

import (
	"math"
	"time"
)

// Limits caps a run or a turn. A nil field is no limit.
type Limits struct {
	Duration     *time.Duration
	Cost         *float64 // US dollars; may be +Inf
	OutputTokens *int64
	// Quota is the share of a subscription's weekly window that may be used, from 0 to 1.
	Quota *float64
	// Reserve is the share of each window to leave unused. It makes a turn wait, and ends nothing.
	Reserve *float64
	// Hard cuts off the turn in flight. Otherwise that turn finishes and the
	// next is refused. Users spell it graceful=false.
	Hard bool
}

// Any reports whether a limit is set that can end a run.
func (l Limits) Any() bool {
	return l.Duration != nil || l.Cost != nil || l.OutputTokens != nil || l.Quota != nil
}

// Gauged reports whether the limits rest on a subscription's reports.
func (l Limits) Gauged() bool { return l.Quota != nil || l.Reserve != nil && *l.Reserve > 0 }

// CapsCost reports whether there is a cost that could be too much.
func (l Limits) CapsCost() bool { return l.Cost != nil && !math.IsInf(*l.Cost, 1) }

// Nothing reports whether some limit is zero.
func (l Limits) Nothing() bool {
	return isZero(l.Duration) || isZero(l.Cost) || isZero(l.OutputTokens) || isZero(l.Quota)
}

func isZero[T time.Duration | float64 | int64](limit *T) bool { return limit != nil && *limit == 0 }
