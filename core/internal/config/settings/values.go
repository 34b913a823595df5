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

// Resolve looks the values up in environ and the stored secrets. A reference whose
// value is empty is left out, but a literal "" is kept. secrets are the values that
// must never be shown.
func (v Variables) Resolve(environ []string) (values map[string]string, secrets []string, err error) {
	return v.ResolveIn(Environ(environ))
}

// ResolveIn is like Resolve, but takes the environment as a map.
func (v Variables) ResolveIn(shell map[string]string) (values map[string]string, secrets []string, err error) {
	values = map[string]string{}
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(v)) {
		value := v[name]
		text, err := value.resolve(name, shell)
		// A key under `git` sets two variables, and its fault is reported only once.
		if err != nil && !slices.ContainsFunc(faults, func(known error) bool { return strings.HasPrefix(known.Error(), value.where+": ") }) {
			faults = append(faults, fmt.Errorf("%s: %w", value.where, err))
		}
		if secret.NamesKey(name) {
			text = secret.Clean(text)
		}
		if err != nil || text == "" && value.Refers() {
			continue
		}
		values[name] = text
		if value.secret != "" || secret.Holds(name, text) {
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

// Where returns the file, line and key at which the value was given.
func (v Value) Where() string { return v.where }

// Spelt returns the value's literal text and defaults, without its references.
func (v Value) Spelt() (text string) {
	for _, p := range v.pieces {
		text += p.text
	}
	return text
}

// ParseValue reads text that may hold ${VAR}. Errors about the value begin with where.
func ParseValue(where, text string) (Value, error) {
	pieces, err := parseTemplate(text)
	if err != nil {
		return Value{where: where}, fmt.Errorf("%s: %w", where, err)
	}
	return Value{where: where, pieces: pieces}, nil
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

// variables reads a mapping of environment variables, which errors call path.
func (d *document) variables(path string, node *yaml.Node) (Variables, error) {
	return d.variablesAs("", path, node)
}

// variablesAs reads a mapping of values. Its keys name environment variables,
// unless as is "headers", where any name will do, or "git".
func (d *document) variablesAs(as, path string, node *yaml.Node) (Variables, error) {
	variables := Variables{}
	err := d.each(node, func(key, body *yaml.Node) error {
		names := []string{key.Value}
		if as == "git" {
			names = gitVariables(key.Value)
		}
		if names == nil {
			return d.misspelt(key, "name", "email", "token")
		}
		if as == "" && !plugin.ValidVariable(key.Value) { // it may be NAME=secret, so the error does not repeat it
			return d.errorf(key, "%s: write `NAME: value`, with letters, digits and _ in the name", path)
		}
		value, err := d.typedValue(names[0], body)
		value.where = d.errorf(key, "%s.%s", path, key.Value).Error()
		if err != nil {
			return fmt.Errorf("%s: %w", value.where, err)
		}
		for _, name := range names {
			variables[name] = value
		}
		return nil
	})
	return variables, err
}

func (d *document) typedValue(name string, node *yaml.Node) (value Value, err error) {
	switch {
	case isNull(node):
		return value, errors.New(`there is no value; give one ("" is empty text) or remove the line`)
	case node.Kind == yaml.ScalarNode:
		value.pieces, err = parseTemplate(node.Value)
		if err == nil && writesKey(name, value.pieces) {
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

// writesKey reports whether the pieces spell out a secret. Text beside a reference,
// as in "Bearer ${TOKEN}", counts only if it looks like a key by itself.
func writesKey(name string, pieces []piece) bool {
	return slices.ContainsFunc(pieces, func(p piece) bool {
		if p.variable == "" && len(pieces) > 1 {
			return secret.LooksLikeKey(p.text)
		}
		return secret.Holds(name, p.text) || secret.Holds(p.variable, p.text)
	})
}

// A piece is plain text or a reference to a variable. For an optional variable, text is the default.
type piece struct {
	text, variable string
	optional       bool
}

// parseTemplate splits text at each ${VAR} and ${VAR:-default}. $${ is a plain ${.
func parseTemplate(text string) (pieces []piece, err error) {
	if strings.ContainsRune(text, 0) {
		return nil, errors.New("a variable cannot hold a NUL; remove it")
	}
	var plain strings.Builder
	flush := func() {
		if plain.Len() > 0 {
			pieces = append(pieces, piece{text: plain.String()})
			plain.Reset()
		}
	}
	for {
		before, after, found := strings.Cut(text, "${")
		if !found {
			plain.WriteString(text)
			flush()
			return pieces, nil
		}
		if escaped, ok := strings.CutSuffix(before, "$"); ok {
			plain.WriteString(escaped + "${")
			text = after
			continue
		}
		inside, rest, closed := strings.Cut(after, "}")
		var p piece
		p.variable, p.text, p.optional = strings.Cut(inside, ":-")
		if !closed || !plugin.ValidVariable(p.variable) || strings.Contains(p.text, "${") {
			return nil, errors.New("write a reference as ${VAR} or ${VAR:-default}, and a plain ${ as $${")
		}
		plain.WriteString(before)
		flush()
		pieces = append(pieces, p)
		text = rest
	}
}

// expand joins the pieces. As in a shell, a default also stands in for an empty value.
func expand(pieces []piece, shell map[string]string) (string, error) {
	var text strings.Builder
	for _, p := range pieces {
		switch value, set := shell[p.variable]; {
		case p.variable == "", p.optional && value == "":
			text.WriteString(p.text)
		case set && secret.NamesKey(p.variable):
			text.WriteString(secret.Clean(value))
		case set:
			text.WriteString(value)
		default:
			return "", fmt.Errorf("%s is not set; export it, or write ${%[1]s:-default}", p.variable)
		}
	}
	return text.String(), nil
}
