package interp

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/agent/schema"
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/sdk/plugin/failure"
)

// A field is one property of a schema that a person fills in.
type field struct {
	Type        any               `json:"type"`
	Description string            `json:"description"`
	Enum        []json.RawMessage `json:"enum"`
	Default     json.RawMessage   `json:"default"`

	name     string
	required bool
	alone    *schema.Schema // of an object that holds only this field
}

// askForm asks one question for each property of shape, in the order written.
// If the answers do not fit together, it starts over.
func askForm(c call, intro question, shape *starlark.Dict) (starlark.Value, error) {
	raw, whole, err := compileSchema(c, shape)
	if err != nil {
		return nil, err
	}
	fields, err := fieldsOf(shape, raw)
	if err != nil {
		return nil, c.errorf("%w", err)
	}
	for q := intro; ; {
		answers, away, err := fill(c, q, fields)
		if err != nil {
			return nil, err
		}
		misfit := validate(c, whole, answers)
		switch {
		case misfit == nil:
			return answers, nil
		case away:
			return nil, raise(failure.Away, "nobody is there to answer %q, and the schema's defaults do not suffice: %v", intro.text, misfit)
		}
		q.text = fmt.Sprintf("That will not do: %v.\n%s", misfit, intro.text)
	}
}

func fieldsOf(shape *starlark.Dict, raw json.RawMessage) ([]field, error) {
	var root struct {
		Properties  map[string]json.RawMessage `json:"properties"`
		Required    []string                   `json:"required"`
		Defs        json.RawMessage            `json:"$defs"`
		Definitions json.RawMessage            `json:"definitions"`
	}
	var ordered dictOf[*starlark.Dict] // JSON has lost the order
	properties, found, _ := shape.Get(starlark.String("properties"))
	if !found || ordered.Unpack(properties) != nil || len(ordered) == 0 || json.Unmarshal(raw, &root) != nil {
		return nil, errors.New(`a schema for a person needs "properties", each a dict`)
	}
	fields := make([]field, len(ordered))
	for i, entry := range ordered {
		f, property := &fields[i], root.Properties[entry.name]
		f.name, f.required = entry.name, slices.Contains(root.Required, entry.name)
		part, err := json.Marshal(map[string]any{
			"properties": map[string]any{f.name: property}, "$defs": root.Defs, "definitions": root.Definitions,
		})
		if err == nil {
			f.alone, err = schema.Compile(part)
		}
		if err = errors.Join(err, json.Unmarshal(property, f)); err != nil {
			return nil, fmt.Errorf("property %s: %w", f.name, err)
		}
	}
	return fields, nil
}

// fill goes through the fields once. When the person is away, the rest take their defaults.
func fill(c call, intro question, fields []field) (answers *starlark.Dict, away bool, err error) {
	answers = starlark.NewDict(len(fields))
	for _, f := range fields {
		var value starlark.Value
		if !away {
			q := f.question(intro)
			intro.text = ""
			if value, err = q.put(c, func(reply string) (starlark.Value, error) { return f.read(c, q, reply) }); err != nil {
				return nil, false, err
			}
			away = value == nil
		}
		if value == nil || value == skipped {
			if f.Default == nil {
				continue
			}
			if value, err = fromJSON(c.thread, f.Default); err != nil {
				return nil, false, err
			}
		}
		if err := answers.SetKey(starlark.String(f.name), value); err != nil {
			return nil, false, err
		}
	}
	return answers, away, nil
}

// skipped stands for an empty reply. No JSON decodes to bytes.
const skipped = starlark.Bytes("")

func (f field) question(intro question) question {
	q := question{text: f.name, timeout: intro.timeout}
	if f.Description != "" {
		q.text += ": " + f.Description
	}
	if f.Default != nil {
		q.text += fmt.Sprintf(" [%s]", decl.Unquoted(f.Default))
	} else if !f.required {
		q.text += " (optional)"
	}
	if intro.text != "" {
		q.text = intro.text + "\n" + q.text
	}
	for _, option := range f.Enum {
		q.options = append(q.options, decl.Unquoted(option))
	}
	if f.Type == "boolean" && f.Enum == nil {
		q.options = yesNo()
	}
	return q
}

// read takes a reply as JSON if that fits the field, else as text.
func (f field) read(c call, q question, reply string) (starlark.Value, error) {
	reply = strings.TrimSpace(reply)
	switch {
	case reply == "" && f.required && f.Default == nil:
		return nil, errors.New("an answer is needed")
	case reply == "":
		return skipped, nil
	case len(f.Enum) > 0:
		i, err := q.pick(reply)
		if err != nil {
			return nil, err
		}
		return fromJSON(c.thread, f.Enum[i])
	case f.Type == "boolean":
		return readYesNo(reply)
	}
	var value any = reply
	if f.Type != "string" && json.Valid([]byte(reply)) {
		value = json.RawMessage(reply)
	}
	if err := budget.CheckNumber(reply); err != nil && (f.Type == "number" || f.Type == "integer") {
		return nil, err
	}
	if f.Type == "array" && !strings.HasPrefix(reply, "[") {
		value, _ = decl.ParseList(reply) // only a JSON array can be malformed
	}
	err := f.fits(value)
	if err != nil && f.fits(reply) == nil {
		value, err = reply, nil
	}
	if err != nil {
		return nil, err
	}
	return fromGo(c.thread, value)
}

func (f field) fits(value any) error {
	raw, err := json.Marshal(map[string]any{f.name: value})
	if err != nil {
		return err
	}
	return f.alone.Validate(raw)
}

func validate(c call, s *schema.Schema, v starlark.Value) error {
	raw, err := toJSON(c.thread, v)
	if err != nil {
		return err
	}
	return s.Validate(raw)
}
