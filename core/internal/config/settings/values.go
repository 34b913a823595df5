package settings

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/secret"
	"hmz.local/sdk/plugin"
)

// A Value is a variable's value as the settings give it: text, with any ${VAR}
// or ${VAR:-default} in it, {secret: name} or {passthrough: true}. No error
// about one shows it.
type Value struct {
	where       string // file:line: field
	pieces      []piece
	secret      string
	passthrough bool
}

// Variables are the values under an `env` key, by name.
type Variables map[string]Value

// Resolve looks the values up in the process's environment and the stored
// secrets. A reference that comes to nothing is left out, and a written "" is
// kept. secrets are the values that must never be shown.
func (v Variables) Resolve(environ []string) (values map[string]string, secrets []string, err error) {
	return v.ResolveIn(Environ(environ))
}

// ResolveIn is Resolve for variables that are by name already.
func (v Variables) ResolveIn(shell map[string]string) (values map[string]string, secrets []string, err error) {
	values = map[string]string{}
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(v)) {
		value := v[name]
		text, err := value.resolve(name, shell)
		// One key of the file may stand for two variables.
		if err != nil && !slices.ContainsFunc(faults, func(known error) bool { return strings.HasPrefix(known.Error(), value.where+": ") }) {
			faults = append(faults, fmt.Errorf("%s: %w", value.where, err))
		}
		if secret.NamesKey(name) {
			text = secret.Clean(text)
		}
		if err != nil || text == "" && value.Refers() {
			continue
		}
		if values[name] = text; value.secret != "" || secret.Holds(name, text) {
			secrets = append(secrets, text)
		}
		for _, p := range value.pieces {
			if part := shell[p.variable]; part != text && secret.Holds(p.variable, part) {
				secrets = append(secrets, secret.Clean(part))
			}
		}
	}
	return values, secrets, errors.Join(faults...)
}

// Refers reports whether the value comes from outside the file.
func (v Value) Refers() bool {
	return v.passthrough || v.secret != "" || slices.ContainsFunc(v.pieces, func(p piece) bool { return p.variable != "" })
}

// Where says where the value was given.
func (v Value) Where() string { return v.where }

// Spelt returns the text that the value holds itself, beside its references.
func (v Value) Spelt() (text string) {
	for _, p := range v.pieces {
		text += p.text
	}
	return text
}

// ParseValue reads text that may hold ${VAR}. where goes before its errors.
func ParseValue(where, text string) (value Value, err error) {
	if value.pieces, err = parseTemplate(text); err != nil {
		err = fmt.Errorf("%s: %w", where, err)
	}
	value.where = where
	return value, err
}

func (v Value) resolve(name string, shell map[string]string) (string, error) {
	switch {
	case v.passthrough:
		return shell[name], nil
	case v.secret != "":
		return secret.Get(v.secret)
	}
	return expand(v.pieces, shell)
}

// Environ returns NAME=value entries by name. The last of a name wins.
func Environ(environ []string) map[string]string {
	values := make(map[string]string, len(environ))
	for _, variable := range environ {
		if name, value, ok := strings.Cut(variable, "="); ok && name != "" {
			values[name] = value
		}
	}
	return values
}

// variables reads the mapping that errors call field.
func (d *document) variables(field string, node *yaml.Node) (Variables, error) {
	variables := Variables{}
	err := d.each(node, func(name, body *yaml.Node) error {
		if !plugin.ValidVariable(name.Value) { // perhaps NAME=key, so it is not repeated
			return d.errorf(name, "%s: write `NAME: value`, with letters, digits and _ in the name", field)
		}
		return d.setVariable(variables, name.Value, field, name, body)
	})
	return variables, err
}

// setVariable reads the value of field's key as that of the variable name.
func (d *document) setVariable(into Variables, name, field string, key, body *yaml.Node) error {
	value, err := d.typedValue(name, body)
	value.where = d.errorf(key, "%s.%s", field, key.Value).Error()
	if into[name] = value; err != nil {
		return fmt.Errorf("%s: %w", value.where, err)
	}
	return nil
}

func (d *document) typedValue(name string, node *yaml.Node) (value Value, err error) {
	switch {
	case isNull(node):
		return value, errors.New(`there is no value; give one ("" is empty text) or remove the line`)
	case node.Kind == yaml.ScalarNode:
		if value.pieces, err = parseTemplate(node.Value); err == nil && writesKey(name, value.pieces) {
			err = errors.New("a key is never written in the settings; store it with `hmz secret set NAME` and write {secret: NAME}, or write ${VAR}")
		}
		return value, err
	}
	if pairs, _ := d.entries(node); len(pairs) == 1 && pairs[0].value.Kind == yaml.ScalarNode {
		switch given := pairs[0].value; pairs[0].key.Value {
		case "secret":
			return Value{secret: given.Value}, secret.CheckName(given.Value)
		case "passthrough":
			if given.Decode(&value.passthrough) == nil && value.passthrough {
				return value, nil
			}
		}
	}
	return value, errors.New("write text, ${VAR}, {secret: NAME} or {passthrough: true}")
}

// writesKey reports whether the file itself holds the key. Text beside a
// reference, as in "Bearer ${TOKEN}", is taken for none unless it looks like one.
func writesKey(name string, pieces []piece) bool {
	return slices.ContainsFunc(pieces, func(p piece) bool {
		if p.variable == "" && len(pieces) > 1 {
			return secret.LooksLikeKey(p.text)
		}
		return secret.Holds(name, p.text) || secret.Holds(p.variable, p.text)
	})
}
