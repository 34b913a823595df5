package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/config/when"
)

// A Start says when a run is to begin its work. The zero Start means at once.
type Start struct {
	At  time.Time // by the wall clock
	Why string    // what happens then; "" if the user named the time
}

// String completes "the run starts".
func (s Start) String() string {
	text := s.At.Local().Format("Mon Jan 2 15:04:05 MST")
	if s.Why != "" {
		text += ", when " + s.Why
	}
	return text
}

// planStart reads the request's At. The roles have been filled.
func planStart(p *Plan) (err error) {
	now := time.Now().Round(0) // without its monotonic reading, which stands still while the machine sleeps
	switch text := p.Request.At; {
	case text == "":
		return nil
	case strings.EqualFold(strings.TrimSpace(text), "reset"):
		p.Start, err = atReset(p, now)
	default:
		p.Start.At, err = when.Parse(text, now)
	}
	switch {
	case err != nil:
		return fmt.Errorf("--at %.80q: %w", p.Request.At, err)
	case p.Start.At.IsZero():
		p.note("the run starts at once, since its accounts have no reset to wait for")
		return nil
	case p.Request.Detached: // whoever detached the run has left before the wait's own notice
		p.note("the run starts on " + p.Start.String())
	}
	if p.Remote {
		p.note("the run takes its other machines now, and holds them while it waits")
	}
	return nil
}

func atReset(p *Plan, now time.Time) (Start, error) {
	var accounts []quota.Consumer
	for _, lineup := range p.Agents {
		accounts = append(accounts, lineup.Chain.Consumers[0])
	}
	reserve := 0.0
	if p.Budget.Reserve != nil {
		reserve = *p.Budget.Reserve
	}
	return nextReset(accounts, reserve, now)
}

// nextReset returns when the last of the accounts' limits lifts. If none has met a limit, it returns
// when the last of their shortest windows begins anew, or the zero Start if all those are unused.
func nextReset(accounts []quota.Consumer, reserve float64, now time.Time) (Start, error) {
	var limits, windows []Start
	var unknown []string
	for _, account := range accounts {
		_, known := account.Headroom(now)
		if limit := account.Limit(now, reserve); limit != nil {
			limits = append(limits, Start{limit.ResetAt, fmt.Sprintf("the limit of %s lifts", account)})
		} else if !known {
			unknown = append(unknown, account.String())
		} else if all := account.Reading(now).Windows; len(all) > 0 && all[0].Used > 0 && !all[0].ResetAt.IsZero() {
			windows = append(windows, Start{all[0].ResetAt, fmt.Sprintf("the %s window of %s begins anew", all[0].Name, account)})
		}
	}
	byTime := func(a, b Start) int { return a.At.Compare(b.At) }
	switch {
	case len(limits) > 0:
		return slices.MaxFunc(limits, byTime), nil
	case len(windows) > 0:
		return slices.MaxFunc(windows, byTime), nil
	case len(accounts) == 0:
		return Start{}, errors.New("the run has no agent, and so no quota; give a time, such as 23:00")
	case len(unknown) == len(accounts):
		slices.Sort(unknown)
		return Start{}, fmt.Errorf("no reset of %s is known, since hmz learns one only from a turn on this machine; give a time, such as 23:00, "+
			"or leave --at out, and the run waits by itself if it meets a limit", strings.Join(slices.Compact(unknown), " or "))
	}
	return Start{}, nil
}
