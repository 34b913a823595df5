package menu

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"hmz.local/core/internal/budget"
	"hmz.local/core/internal/flow"
	"hmz.local/core/internal/spec"
)

// check reads one param or limit as the run will.
func (d *draft) check(key, value string) error {
	if read, err := spec.ParseParams([]string{key + "=" + value}); err != nil || len(read) > 1 {
		return errors.New("a comma right before NAME= would start another param; put a space after it")
	}
	if limit, ok := strings.CutPrefix(key, spec.BudgetPrefix); ok {
		var limits budget.Limits
		err := limits.Set(limit, value)
		if limits.Nothing() {
			return fmt.Errorf("a budget of %s allows no turn; raise it", limits)
		}
		return err
	}
	alone := flow.Flow{Name: d.flow.Name}
	if at := slices.IndexFunc(d.flow.Params, func(p flow.Param) bool { return p.Name == key }); at >= 0 {
		alone.Params = d.flow.Params[at : at+1]
	}
	_, err := alone.Bind(map[string]string{key: value})
	return err
}

// values lays the user's params and limits over the project's.
func (d *draft) values() map[string]string {
	values := maps.Clone(d.preset.Params)
	maps.Copy(values, d.Params)
	return values
}

func (d *draft) lacksBudget() bool {
	var limits budget.Limits
	for key, value := range d.values() {
		if limit, ok := strings.CutPrefix(key, spec.BudgetPrefix); ok {
			_ = limits.Set(limit, value) // checked when it was read or typed
		}
	}
	return d.flow.Endless && !limits.Any()
}

func envOf(role string, envs []spec.Env) string {
	if at := slices.IndexFunc(envs, func(e spec.Env) bool { return e.Role == role }); at >= 0 {
		return strings.TrimPrefix(envs[at].String(), role+"=")
	}
	return ""
}

// lack returns the label of the first row that must still be filled, and why.
func (d *draft) lack() (label string, why error) {
	for _, role := range d.flow.Roles {
		if !role.Optional && role.CLI == "" && d.agent(role).CLI == "" {
			return role.Name, fmt.Errorf("role %s has no agent; press enter to choose one", role.Name)
		}
	}
	for _, role := range d.flow.Envs {
		if !role.Optional && envOf(role.Name, slices.Concat(d.Envs, d.preset.Envs)) == "" {
			return role.Name, fmt.Errorf("environment %s has no machine; press enter to choose one", role.Name)
		}
	}
	values := d.values()
	for _, p := range d.flow.Params {
		if value, given := values[p.Name]; !given && p.Required {
			return p.Name, fmt.Errorf("param %s needs a value", p.Name)
		} else if err := d.check(p.Name, value); given && err != nil {
			return p.Name, err
		}
	}
	if d.lacksBudget() {
		return "duration", errors.New("this flow runs until its budget is spent, so it needs one")
	}
	return "", nil
}
