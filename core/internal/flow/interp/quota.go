package interp

import (
	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
)

// quota() returns what is known of the subscription at each of the agent's places.
func (a actor) quota(c call) (starlark.Value, error) {
	if err := c.unpack(); err != nil {
		return nil, err
	}
	read := &effect.Quota{Role: a.role}
	if err := perform(c, read); err != nil {
		return nil, err
	}
	var places []starlark.Value
	for _, place := range read.Result {
		windows := starlark.NewDict(len(place.Windows))
		for _, w := range place.Windows {
			if err := windows.SetKey(starlark.String(w.Name), starlark.Float(1-w.Used)); err != nil {
				return nil, err
			}
		}
		places = append(places, newObject("quota", starlark.StringDict{
			"account":  starlark.String(place.Account),
			"model":    starlark.String(place.Model),
			"headroom": starlark.Float(place.Headroom),
			"windows":  windows,
			"age":      starlark.Float(place.Age),
		}))
	}
	return starlark.NewList(places), nil
}
