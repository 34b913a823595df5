package web

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/config/version"
	"hmz.local/core/internal/self/crash"
	"hmz.local/core/internal/ui/setup"
)

func fromSettings(view func(*settings.Settings) any) func(*http.Request) (any, error) {
	return masked(func(*http.Request) (any, error) {
		user, err := settings.Load()
		if err != nil {
			return nil, err
		}
		return view(user), nil
	})
}

// showGeneral gives only the notify command's program: a webhook's address is a secret that no pattern finds.
func (s *Server) showGeneral(user *settings.Settings) any {
	var program string
	if words := strings.Fields(user.Notify); len(words) > 0 {
		program, _, _ = strings.Cut(words[0], "=")
		if program != user.Notify {
			program += " …"
		}
	}
	status := crash.StatusOf(user)
	reports := map[string]any{
		"server": status.Server, "enabled": status.Setting, "status": status.String(), "sent": crash.Sent, "withheld": crash.Withheld,
	}
	return map[string]any{"workspace": s.workspace, "version": version.String(), "details": user.Details, "notify": program, "reports": reports}
}

func (s *Server) showUpdate(*http.Request) (any, error) {
	return map[string]string{"notice": s.Notice()}, nil
}

type generalBody struct {
	Details *bool   `json:"details"`
	Notify  *string `json:"notify"`
}

func setGeneral(_ *http.Request, body generalBody) (any, error) {
	user, err := settings.Load()
	if err != nil {
		return nil, err
	}
	return told("Saved."), settings.SetGeneral(*cmp.Or(body.Details, &user.Details), *cmp.Or(body.Notify, &user.Notify))
}

type reportsBody struct {
	Enabled *bool `json:"enabled"`
}

func setReports(_ *http.Request, body reportsBody) (any, error) {
	if body.Enabled == nil {
		return nil, fail(http.StatusBadRequest, "give enabled, as true or false")
	}
	return told("Saved."), crash.Answer(*body.Enabled)
}

type forgetBody struct {
	Workspace string `json:"workspace"`
}

func (s *Server) forgetWorkspace(_ *http.Request, body forgetBody) (any, error) {
	workspace, err := s.folder(body.Workspace)
	if err != nil {
		return nil, err
	}
	return told("This workspace is forgotten."), settings.Forget(workspace)
}

func listFallbacks(user *settings.Settings) any {
	return map[string]any{"policies": settings.Policies(), "fallbacks": convert(user.Fallbacks, func(f settings.Fallback) any {
		var timeout string
		if f.Timeout > 0 {
			timeout = budget.Limits{Duration: &f.Timeout}.String()
		}
		return map[string]any{
			"spec": f.Place.String(), "to": convert(f.To, spec.Agent.String), "tries": f.Tries, "policy": f.Policy, "timeout": timeout,
			"agents": convert(append([]spec.Agent{f.Place}, f.To...), func(agent spec.Agent) agentParts { return agentParts(agent) }),
		}
	})}
}

type fallbackBody struct {
	Spec    agentParts   `json:"spec"`
	To      []agentParts `json:"to"`
	Tries   uint16       `json:"tries"`
	Policy  string       `json:"policy"`
	Timeout string       `json:"timeout"`
	// Replaces is the spec of the fallback to change, or "" for a new one.
	Replaces string `json:"replaces"`
}

func addFallback(_ *http.Request, body fallbackBody) (any, error) {
	f := settings.Fallback{Place: spec.Agent(body.Spec), Tries: int(body.Tries), Policy: body.Policy}
	f.To = convert(body.To, func(place agentParts) spec.Agent { return spec.Agent(place) })
	err := setup.CheckFallback(f)
	if err != nil {
		return nil, err
	}
	if body.Timeout != "" {
		f.Timeout, err = budget.ParseDuration(body.Timeout)
	}
	if err != nil {
		return nil, fmt.Errorf("timeout: %w", err)
	}
	saved := told("Saved the fallback of " + f.Place.String() + ".")
	if body.Replaces == "" {
		return saved, settings.AddFallback(f)
	}
	old, err := spec.ParseAgent("", body.Replaces)
	if err != nil {
		return nil, err
	}
	return saved, settings.ReplaceFallback(old, f)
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
