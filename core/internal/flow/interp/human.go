package interp

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/agent/schema"
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/failure"
)

func newHuman() *object {
	return newObject("human", starlark.StringDict{"ask": builtin("ask", ask), "confirm": builtin("confirm", confirm), "away": builtin("away", isAway)})
}

// isAway is away(), which reports whether a question would find nobody there.
func isAway(c invocation) (starlark.Value, error) {
	away := &effect.Away{}
	err := c.request(away)
	return starlark.Bool(away.Result), err
}

// A question is put to a person until they give a usable reply, or leave.
type question struct {
	text      string
	complaint string // the start of text that says why it is asked again
	options   []string
	timeout   duration
}

// again returns the question as it is put after a reply that did not fit.
func (q question) again(misfit error) question {
	complaint := fmt.Sprintf("That will not do: %v.\n", misfit)
	q.text = complaint + q.text
	q.complaint = complaint + q.complaint
	return q
}

// put asks the question, and returns what read makes of the reply, or nil if the person is away. If read returns an error, the
// person sees it and is asked again.
func (q question) put(c invocation, read func(reply string) (starlark.Value, error)) (starlark.Value, error) {
	for asked := q; ; {
		ask := &effect.Ask{Text: asked.text, Complaint: asked.complaint, Options: q.options, Timeout: q.timeout.Duration}
		if err := perform(c, ask); err != nil || ask.Result.Away {
			return nil, err
		}
		value, err := read(ask.Result.Text)
		if err == nil {
			return value, nil
		}
		asked = q.again(err)
	}
}

// pick finds the option that a reply names: by its text, else by its number.
func (q question) pick(reply string) (int, error) {
	reply = strings.TrimSpace(reply)
	if i := decl.IndexFold(q.options, reply); i >= 0 {
		return i, nil
	}
	if n, err := strconv.Atoi(reply); err == nil && 1 <= n && n <= len(q.options) {
		return n - 1, nil
	}
	return 0, fmt.Errorf("%q is neither an option nor the number of one", reply)
}

func ask(c invocation) (starlark.Value, error) {
	var q question
	var shape *starlark.Dict
	if err := c.unpackKeywords(1, "text", &q.text, "options??", (*stringsArg)(&q.options), "schema??", &shape, "timeout??", &q.timeout); err != nil {
		return nil, err
	}
	if shape != nil {
		if len(q.options) > 0 {
			return nil, c.errorf("give options or a schema, not both")
		}
		return askForm(c, q, shape)
	}
	answer, err := q.put(c, func(reply string) (starlark.Value, error) {
		if len(q.options) == 0 {
			return starlark.String(reply), nil
		}
		i, err := q.pick(reply)
		return starlark.String(q.options[i]), err
	})
	if answer == nil {
		answer = starlark.String("")
	}
	return answer, err
}

// confirm(text, timeout=) asks for yes or no. If the person is away, the answer is no.
func confirm(c invocation) (starlark.Value, error) {
	q := question{options: yesNo()}
	if err := c.unpackKeywords(1, "text", &q.text, "timeout??", &q.timeout); err != nil {
		return nil, err
	}
	answer, err := q.put(c, readYesNo)
	if answer == nil {
		answer = starlark.False
	}
	return answer, err
}

func yesNo() []string { return []string{"yes", "no"} }

func readYesNo(reply string) (starlark.Value, error) {
	if yes, err := decl.ParseBool(strings.TrimSpace(reply)); err == nil {
		return starlark.Bool(yes), nil
	}
	i, err := question{options: yesNo()}.pick(reply)
	return starlark.Bool(i == 0), err
}

// A field is one property of a schema that a person fills in.
type field struct {
	Type        any               `json:"type"`
	Description string            `json:"description"`
	Enum        []json.RawMessage `json:"enum"`
	Default     json.RawMessage   `json:"default"`

	name     string
	required bool
	alone    *schema.Schema // the schema of an object that has only this field
}

// askForm asks one question for each property of shape, in the order written.
// If the answers do not fit together, it starts over.
func askForm(c invocation, intro question, shape *starlark.Dict) (starlark.Value, error) {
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
		encoded, misfit := toJSON(c.thread, answers)
		if misfit == nil {
			misfit = whole.Validate(encoded)
		}
		switch {
		case misfit == nil:
			return answers, nil
		case away:
			return nil, raise(failure.Away, "nobody is there to answer %q, and the schema's defaults do not suffice: %v", intro.text, misfit)
		}
		q = intro.again(misfit)
	}
}

func fieldsOf(shape *starlark.Dict, raw json.RawMessage) ([]field, error) {
	var root struct {
		Properties  map[string]json.RawMessage `json:"properties"`
		Required    []string                   `json:"required"`
		Defs        json.RawMessage            `json:"$defs"`
		Definitions json.RawMessage            `json:"definitions"`
	}
	var ordered dictOf[*starlark.Dict] // read from the dict, since the JSON has lost the order
	properties, found, _ := shape.Get(starlark.String("properties"))
	if !found || ordered.Unpack(properties) != nil || len(ordered) == 0 || json.Unmarshal(raw, &root) != nil {
		return nil, errors.New(`a schema for a person needs "properties", each a dict`)
	}
	fields := make([]field, len(ordered))
	for i, entry := range ordered {
		fields[i] = field{name: entry.name, required: slices.Contains(root.Required, entry.name)}
		f := &fields[i]
		property := root.Properties[f.name]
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

// fill asks for each field once. From the moment that the person is away, the remaining fields take their defaults.
func fill(c invocation, intro question, fields []field) (answers *starlark.Dict, away bool, err error) {
	answers = starlark.NewDict(len(fields))
	for _, f := range fields {
		var value starlark.Value
		if !away {
			q := f.question(intro)
			intro.text = ""
			intro.complaint = ""
			value, err = q.put(c, func(reply string) (starlark.Value, error) { return f.read(c, q, reply) })
			if err != nil {
				return nil, false, err
			}
			away = value == nil
		}
		if value == nil || value == skipped {
			if f.Default == nil {
				continue
			}
			if value, err = FromJSON(c.thread, f.Default); err != nil {
				return nil, false, err
			}
		}
		_ = answers.SetKey(starlark.String(f.name), value) // a new dict takes any string
	}
	return answers, away, nil
}

// skipped stands for an empty reply to a field. It cannot be confused with an answer, since JSON never decodes to bytes.
const skipped = starlark.Bytes("")

func (f field) question(intro question) question {
	q := question{text: f.name, complaint: intro.complaint, timeout: intro.timeout}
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
func (f field) read(c invocation, q question, reply string) (starlark.Value, error) {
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
		return FromJSON(c.thread, f.Enum[i])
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
	if err := f.fits(value); err != nil {
		if f.fits(reply) != nil {
			return nil, err
		}
		value = reply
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
