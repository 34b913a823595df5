package menu

import (
	"cmp"
	"strings"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/flow"
	"hmz.local/core/internal/ui/setup"
)

// valueRow is a param or a limit. One with choices is picked, or with two flipped.
func (f form) valueRow(label, key, otherwise, help string, required bool, choices ...string) row {
	own, project := f.Params[key], f.Preset.Params[key]
	set := func(text string) {
		if f.Params[key] = text; text == "" {
			delete(f.Params, key)
		}
	}
	r := row{label: label, cells: shown(own, project, otherwise, required), help: says(help), keys: resets(own, func() { set("") })}
	now := cmp.Or(own, project, otherwise)
	switch len(choices) {
	case 0:
		r.field = &field{value: cmp.Or(own, project), set: set, check: func(text string) error { return f.Check(key, text) }}
		if name := strings.ToUpper(key); secret.NamesKey(name) || secret.Holds(name, own) {
			r.help = says(paragraphs(help, "This looks like a secret, so it is not remembered."))
			return hide(r)
		}
	case 2:
		next := choices[0]
		if strings.EqualFold(now, next) {
			next = choices[1]
		}
		r.verb, r.do = "switch", func() tea.Cmd { set(next); return nil }
	default:
		r.verb, r.do = "change", func() tea.Cmd { return f.pick(label, "", choices, now, set) }
	}
	return r
}

func (f form) paramRow(p flow.Param) row {
	choices, form := p.Choices, map[string]string{
		"int": "A whole number", "float": "A number", "list": `A list, as a,b or ["a", "b"]`, "duration": "A duration, as 90s or 1h30m",
		flow.TypePrivate: "A folder that the agents cannot read",
	}[p.Type]
	if p.Type == "bool" {
		choices = []string{"true", "false"}
	}
	if p.Min != nil {
		form += ", from " + setup.Spell(p, *p.Min)
	}
	if p.Max != nil {
		form += ", up to " + setup.Spell(p, *p.Max)
	}
	if len(p.Choices) > 0 {
		form = "One of " + strings.Join(p.Choices, ", ")
	}
	if form != "" {
		form += "."
	}
	return f.valueRow(p.Name, p.Name, cmp.Or(setup.Spell(p, p.Default), "none"), p.Help+"\n"+form, p.Required, choices...)
}

func (f form) budgetRows() []row {
	title := "Budget"
	if f.Declared.Endless {
		title = "Budget (this flow needs one)"
	}
	limit := func(key, otherwise, help string, required bool, choices ...string) row {
		return f.valueRow(key, spec.BudgetPrefix+key, otherwise, help, required, choices...)
	}
	return []row{
		heading(title),
		limit("duration", "no limit", "How long the run may work, as 45m or 8h.", f.LacksBudget()),
		limit("cost", "no limit", "US dollars at list price, as 20.", false),
		limit("output_tokens", "no limit", "Tokens that the agents may write, as 200k.", false),
		limit("quota", "no limit", "The share of a subscription's week that the run may use, as 30%.", false),
		limit("reserve", "none", "The share of each window of a subscription to leave unused, as 20%.", false),
		limit("graceful", "true", "Whether the turn in flight may finish once the budget is spent.", false, "true", "false"),
	}
}
