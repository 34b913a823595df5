package interp

import (
	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/record/event"
)

// usage(live=) returns what this call of the flow has spent. Only with live do its running turns count.
func usage(c invocation) (starlark.Value, error) {
	var live bool
	if err := c.unpackKeywords(0, "live?", &live); err != nil {
		return nil, err
	}
	if !live {
		spent := &effect.UsageQuery{}
		err := perform(c, spent)
		return timedUsage(spent.Result.Usage, spent.Result.Seconds), err
	}
	spent := &effect.LiveUsage{}
	err := perform(c, spent)
	result := timedUsage(spent.Result.Usage, spent.Result.Seconds)
	result.attrs["turn_seconds"] = starlark.Float(spent.Result.TurnSeconds)
	return result, err
}

// usage() returns what the session has spent, in its running turn too.
func (s *session) usage(c invocation) (starlark.Value, error) {
	spent := &effect.LiveUsage{Sessions: append([]string{s.ID}, s.formerIDs...)}
	err := c.request(spent)
	return timedUsage(spent.Result.Usage, spent.Result.TurnSeconds), err
}

func timedUsage(usage event.Usage, seconds float64) *object {
	result := newUsage(usage)
	result.attrs["seconds"] = starlark.Float(seconds)
	return result
}
