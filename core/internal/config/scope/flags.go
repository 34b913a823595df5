package scope

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin"
)

// The flags that set a variable.
const (
	VarFlag      = "--var"
	AgentFlag    = "--agent-env"
	VerifierFlag = "--verifier-env"
)

// A Typed is one variable that was typed on the command line. Its JSON is stored with
// the run, so it holds references to other variables but never a literal value.
type Typed struct {
	Flag string `json:"flag"`
	Role string `json:"role,omitempty"`
	Name string `json:"name"`
	// Reference is the value, if it is made of ${VAR} alone.
	Reference string `json:"reference,omitempty"`

	value settings.Value
}

// ParseFlag reads [role:]NAME=value items. A bare NAME is NAME=${NAME}.
func ParseFlag(flag string, items []string) (all []Typed, err error) {
	for i, item := range items {
		name, text, given := strings.Cut(item, "=")
		t := Typed{Flag: flag, Name: strings.TrimSpace(name)}
		if role, rest, scoped := strings.Cut(t.Name, ":"); scoped && flag == AgentFlag && plugin.ValidVariable(role) {
			t.Role, t.Name = role, rest
		}
		if !plugin.ValidVariable(t.Name) { // it may be a key, so the error does not repeat it
			err = errors.Join(err, fmt.Errorf("%s number %d is not NAME=value, with letters, digits and _ in the name", flag, i+1))
			continue
		}
		if !given {
			text = "${" + t.Name + "}"
		}
		err = errors.Join(err, t.read(text))
		all = append(all, t)
	}
	return all, err
}

func (t *Typed) read(text string) (err error) {
	t.value, err = settings.ParseValue(t.String(), text)
	if t.Spelt() == "" {
		t.Reference = text
	}
	return err
}

// Spelt returns the value's literal text, without its references.
func (t Typed) Spelt() string { return t.value.Spelt() }

// String gives the flag without its value.
func (t Typed) String() string { return t.Flag + " " + strings.TrimPrefix(t.Role+":", ":") + t.Name }

// Recall adds the variables of an earlier run that have not been typed again.
func Recall(earlier, typed []Typed) (all []Typed, err error) {
	for _, t := range earlier {
		switch {
		case slices.ContainsFunc(typed, func(now Typed) bool { return now.String() == t.String() }):
		case t.Reference == "":
			err = errors.Join(err, fmt.Errorf("the values of variables are not stored; give %s= again", t))
		default:
			err = errors.Join(err, t.read(t.Reference))
			all = append(all, t)
		}
	}
	return append(all, typed...), err
}

// layerOf returns the variables that one flag gave to a role. The role "" means all roles.
func layerOf(typed []Typed, flag, role string) settings.Variables {
	layer := settings.Variables{}
	for _, t := range typed {
		if t.Flag == flag && t.Role == role {
			layer[t.Name] = t.value
		}
	}
	return layer
}
