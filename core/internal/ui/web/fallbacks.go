package web

import (
	"cmp"
	"net/http"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/ui/setup"
)

func listFallbacks(user *settings.Settings) any {
	return map[string]any{"policies": settings.Policies(), "fallbacks": convert(user.Fallbacks, func(f settings.Fallback) any {
		var timeout string
		if f.Timeout > 0 {
			timeout = budget.Limits{Duration: &f.Timeout}.String()
		}
		return map[string]any{"spec": f.Place.String(), "to": convert(f.To, spec.Agent.String), "tries": f.Tries, "policy": f.Policy, "timeout": timeout}
	})}
}

type fallbackBody struct {
	Spec    agentParts   `json:"spec"`
	To      []agentParts `json:"to"`
	Tries   uint16       `json:"tries"`
	Policy  string       `json:"policy"`
	Timeout string       `json:"timeout"`
}

func addFallback(_ *http.Request, body fallbackBody) (_ any, err error) {
	f := settings.Fallback{Place: spec.Agent(body.Spec), Tries: int(body.Tries), Policy: body.Policy}
	if body.Timeout != "" {
		f.Timeout, err = budget.ParseDuration(body.Timeout)
	}
	f.To = convert(body.To, func(place agentParts) spec.Agent { return spec.Agent(place) })
	if err = cmp.Or(setup.CheckFallback(f), err); err != nil {
		return nil, err
	}
	return told("Saved the fallback of " + f.Place.String() + "."), settings.AddFallback(f)
}

type clearBody struct {
	Spec string `json:"spec"`
}

func clearFallback(_ *http.Request, body clearBody) (any, error) {
	place, err := spec.ParseAgent("", body.Spec)
	if err != nil {
		return nil, err
	}
	return told("Removed the fallback of " + place.String() + "."), settings.RemoveFallback(place)
}
