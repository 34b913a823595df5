package web

import (
	"cmp"
	"net/http"
	"strings"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/version"
	"hmz.local/core/internal/self/crash"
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
		if program, _, _ = strings.Cut(words[0], "="); program != user.Notify {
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
