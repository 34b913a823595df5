package setup

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/flow"
)

// Check reads one param or limit as the run will.
func (d *Draft) Check(key, value string) error {
	if err := CheckAlone(key, value); err != nil {
		return err
	}
	if limit, ok := strings.CutPrefix(key, spec.BudgetPrefix); ok {
		var limits budget.Limits
		err := limits.Set(limit, value)
		if limits.Nothing() {
			return fmt.Errorf("a budget of %s allows no turn; raise it", limits)
		}
		return err
	}
	alone := flow.Flow{Name: d.Declared.Name}
	if at := slices.IndexFunc(d.Declared.Params, func(p flow.Param) bool { return p.Name == key }); at >= 0 {
		alone.Params = d.Declared.Params[at : at+1]
	}
	_, err := alone.Bind(map[string]string{key: value})
	return err
}

// values lays the user's params and limits over the project's.
func (d *Draft) values() map[string]string {
	values := maps.Clone(d.Preset.Params)
	maps.Copy(values, d.Params)
	return values
}

// LacksBudget reports whether the flow is endless and has no limit yet.
func (d *Draft) LacksBudget() bool {
	var limits budget.Limits
	for key, value := range d.values() {
		if limit, ok := strings.CutPrefix(key, spec.BudgetPrefix); ok {
			_ = limits.Set(limit, value) // checked when it was read or typed
		}
	}
	return d.Declared.Endless && !limits.Any()
}

// EnvOf returns where the first of envs puts a role, as -e takes it after the role.
func EnvOf(role string, envs []spec.Env) string {
	if at := slices.IndexFunc(envs, func(e spec.Env) bool { return e.Role == role }); at >= 0 {
		return strings.TrimPrefix(envs[at].String(), role+"=")
	}
	return ""
}

// Lack returns the label of the first row that must still be filled, and why.
func (d *Draft) Lack() (label string, why error) {
	for _, role := range d.Declared.Roles {
		if !role.Optional && role.CLI == "" && d.Agent(role).CLI == "" {
			return role.Name, fmt.Errorf("role %s has no agent; press enter to choose one", role.Name)
		}
	}
	for _, role := range d.Declared.Envs {
		if !role.Optional && EnvOf(role.Name, slices.Concat(d.Envs, d.Preset.Envs)) == "" {
			return role.Name, fmt.Errorf("environment %s has no machine; press enter to choose one", role.Name)
		}
	}
	values := d.values()
	for _, p := range d.Declared.Params {
		if value, given := values[p.Name]; !given && p.Required {
			return p.Name, fmt.Errorf("param %s needs a value", p.Name)
		} else if err := d.Check(p.Name, value); given && err != nil {
			return p.Name, err
		}
	}
	if d.LacksBudget() {
		return "duration", errors.New("this flow runs until its budget is spent, so it needs one")
	}
	return "", nil
}

// Spell writes a param's value as it would be typed.
func Spell(p flow.Param, value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case []string:
		return strings.Join(value, ",")
	case float64:
		if p.Type == "duration" {
			text := time.Duration(value * float64(time.Second)).String()
			return budget.Decimal(strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(text))
		}
		return budget.Decimal(strconv.FormatFloat(value, 'f', -1, 64))
	}
	return fmt.Sprint(value)
}

// CheckAlone refuses a param that -p would read as several.
func CheckAlone(key, value string) error {
	if read, err := spec.ParseParams([]string{key + "=" + value}); err != nil || len(read) > 1 {
		return errors.New("a comma right before NAME= would start another param; put a space after it")
	}
	return nil
}

// CheckFallback refuses one that would do nothing, or could not be read back.
func CheckFallback(f settings.Fallback) error {
	if f.Place.CLI == "" || len(f.To)+f.Tries == 0 {
		return errors.New("a fallback needs the place that it is for, and retries or a place that takes over")
	}
	for _, place := range append([]spec.Agent{f.Place}, f.To...) {
		if err := CheckAgent(place); err != nil {
			return err
		}
	}
	return nil
}

// CheckAgent refuses an agent that -a could not carry.
func CheckAgent(agent spec.Agent) error {
	read, err := spec.ParseAgents([]string{agent.String()})
	if err == nil && (len(read) != 1 || read[0] != agent) {
		err = fmt.Errorf("%.200q would be read as something else", agent)
	}
	return err
}
