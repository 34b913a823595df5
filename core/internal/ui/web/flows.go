package web

import (
	"cmp"
	"net/http"
	"path/filepath"
	"slices"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/agent/skill"
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/ui/advice"
	"hmz.local/core/internal/ui/setup"
)

// folder returns the workspace that a request names, or for "" the server's own.
func (s *Server) folder(named string) (string, error) {
	named, _ = paths.Expand(named) // a ~ that stays is refused below
	if named != "" && !filepath.IsAbs(named) {
		return "", fail(http.StatusBadRequest, "give the workspace as a whole path, not %.200q", named)
	}
	found, err := paths.Workspace(cmp.Or(named, s.workspace))
	if err != nil {
		return "", fail(http.StatusNotFound, "the workspace %.200q is no folder; name one that exists", cmp.Or(named, s.workspace))
	}
	return found, nil
}

func (s *Server) listFlows(r *http.Request) (any, error) {
	workspace, err := s.folder(r.FormValue("workspace"))
	if err != nil {
		return nil, err
	}
	entries, err := flowverse.ListWithin(r.Context(), workspace)
	var last string
	if user, err := settings.Load(); err == nil { // the route for one flow reports faulty settings
		last, _ = user.LastFlow(workspace)
	}
	return map[string]any{"workspace": workspace, "last": last, "flows": convert(entries, flowverse.Entry.View)}, err
}

// An agentParts is a [spec.Agent] in JSON.
type agentParts struct {
	Role    string `json:"-"`
	CLI     string `json:"cli"`
	Account string `json:"account"`
	Model   string `json:"model"`
	Effort  string `json:"effort"`
}

// A roleField is a role as the form for a new run shows it. Here and in envField and paramField,
// Chosen is the user's last choice, and Project is the project's default.
type roleField struct {
	decl.Role
	Grant   string            `json:"grant"`
	May     []string          `json:"may"` // the grant in plain words
	Chosen  agentParts        `json:"chosen"`
	Project string            `json:"project"`
	Unfit   map[string]string `json:"unfit"` // why not, by CLI
}

type envField struct {
	decl.EnvRole
	Grant   string   `json:"grant"`
	May     []string `json:"may"`
	Needs   string   `json:"needs"`
	Chosen  string   `json:"chosen"`
	Project string   `json:"project"`
}

type paramField struct {
	decl.Param
	Default string `json:"default"`
	Min     string `json:"min"`
	Max     string `json:"max"`
	Secret  bool   `json:"secret"`
	Chosen  string `json:"chosen"`
	Project string `json:"project"`
}

func (s *Server) showFlow(r *http.Request) (any, error) {
	name := r.FormValue("name")
	workspace, err := s.folder(r.FormValue("workspace"))
	if err != nil {
		return nil, err
	} else if name == "" || flowverse.IsGit(name) { // otherwise following a link could make hmz fetch a repository
		return nil, fail(http.StatusBadRequest, "name a flow that is on this machine; `hmz flow install` fetches one")
	}
	roster, err := setup.Survey(r.Context(), workspace)
	if err != nil {
		return nil, err
	}
	d, err := setup.NewDraft(workspace, name, roster.User)
	if d == nil {
		return nil, err
	}
	d.Suggest(workspace, roster)
	f := d.Declared
	return map[string]any{
		"name": name, "path": f.Path, "description": f.Description, "doc": advice.ForPage(f.Doc), "grant": f.Workspace.String(), "may": f.Workspace.Explain(),
		"language": flowverse.LanguageOf(f), "resume": flowverse.ResumeOf(f).Words,
		"endless": f.Endless, "needs_task": f.NeedsTask, "takes_task": f.TakesTask,
		"roles": convert(f.Roles, func(role decl.Role) roleField { return newRoleField(d, roster, role) }),
		"envs": convert(f.Envs, func(role decl.EnvRole) envField {
			return envField{role, role.Grant.String(), role.Grant.Explain(), role.Needs.String(), setup.EnvOf(role.Name, d.Envs), setup.EnvOf(role.Name, d.Preset.Envs)}
		}),
		"params": convert(f.Params, func(p decl.Param) paramField { return newParamField(d, p) }),
		"budget": convert(budget.Keys(), func(limit string) paramField {
			return newParamField(d, decl.Param{Name: spec.BudgetPrefix + limit})
		}),
		"trusted": convert(f.Trusted, func(t decl.Trusted) any {
			return map[string]any{"name": t.Name, "command": t.String(), "forge": t.Forge}
		}),
		"destination": d.PresetDestination,
	}, nil
}

func newRoleField(d *setup.Draft, roster *setup.Roster, role decl.Role) roleField {
	own, _ := setup.AgentOf(role, d.Agents)
	project, _ := setup.AgentOf(role, d.Preset.Agents)
	role.Skills = convert(role.Skills, skill.Shown)
	project.Role = ""
	field := roleField{role, role.Grant.String(), role.Grant.Explain(), agentParts(own), project.String(), map[string]string{}}
	for _, l := range roster.CLIs {
		if err := setup.Unfit(l, role); err != nil {
			field.Unfit[l.Name] = advice.ForPage(err.Error())
		}
	}
	return field
}

func newParamField(d *setup.Draft, p decl.Param) paramField {
	field := paramField{Param: p, Default: setup.Spell(p, p.Default), Chosen: d.Params[p.Name], Project: d.Preset.Params[p.Name]}
	if p.Min != nil {
		field.Min = setup.Spell(p, *p.Min)
	}
	if p.Max != nil {
		field.Max = setup.Spell(p, *p.Max)
	}
	field.Secret = setup.IsSecretParam(p.Name, field.Chosen+" "+field.Project+" "+field.Default)
	if field.Secret {
		field.Chosen, field.Project, field.Default = "", stars(field.Project), stars(field.Default)
	}
	return field
}

// hidden stands for a secret in an answer.
const hidden = "****"

func stars(text string) string {
	if text == "" {
		return ""
	}
	return hidden
}

func (s *Server) listBackends(r *http.Request) (any, error) {
	workspace, err := s.folder(r.FormValue("workspace"))
	if err != nil {
		return nil, err
	}
	roster, err := setup.Survey(r.Context(), workspace)
	if err != nil {
		return nil, err
	}
	backends := []map[string]any{}
	for _, l := range roster.CLIs {
		var fault string
		if err := l.Usable(); err != nil {
			fault = advice.ForPage(err.Error())
		}
		own := slices.DeleteFunc(slices.Clone(roster.Accounts), func(r account.Report) bool { return r.OwnSignIn || r.Account.CLI != l.Name })
		backends = append(backends, map[string]any{
			"name": l.Name, "version": l.CLI.Version, "error": fault, "efforts": append([]string{}, l.Manifest.Efforts...),
			"accounts": convert(own, func(r account.Report) string { return r.Account.Name }), "ways": convert(setup.Applications(l), newWayView),
		})
	}
	return map[string]any{"backends": backends}, nil
}
