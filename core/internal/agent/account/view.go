package account

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"hmz.local/core/internal/agent/quota"
)

// A View is an account as `hmz account list` gives it: names and
// fingerprints, never a variable's value.
type View struct {
	CLI             string            `json:"cli"`
	Name            string            `json:"name"`
	Way             string            `json:"way"`
	Recipe          string            `json:"recipe"`
	Route           string            `json:"route"` // "" if Error hides it
	URL             string            `json:"url"`
	Variables       []string          `json:"variables"`
	Fingerprints    map[string]string `json:"fingerprints"`
	Home            string            `json:"home"`
	Adopted         bool              `json:"adopted"`
	Program         string            `json:"program"`
	Models          []string          `json:"models"`
	DisallowedTools []string          `json:"disallowed_tools"`
	RestingUntil    time.Time         `json:"resting_until,omitzero"`
	Quota           quota.Reading     `json:"quota,omitzero"`
	Error           string            `json:"error"`
}

// View returns what may be shown of the report.
func (r Report) View() View {
	a, fault := r.Account, ""
	if r.Err != nil {
		fault = r.Err.Error()
	}
	return View{
		CLI: a.CLI, Name: a.Name, Way: a.Way, Recipe: a.Recipe, Route: r.Route, URL: r.Launch.Server(),
		Variables: append([]string{}, slices.Sorted(maps.Keys(a.Env))...), Fingerprints: r.Launch.Fingerprints(),
		Home: cmp.Or(r.Launch.Home, a.Home), Adopted: a.Home != "", Program: a.Program,
		Models:          append([]string{}, slices.Concat(a.Models, a.AddedModels)...),
		DisallowedTools: append([]string{}, a.DisallowedTools...), RestingUntil: r.Resting, Quota: r.Quota, Error: fault,
	}
}
