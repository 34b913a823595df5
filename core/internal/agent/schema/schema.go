// Package schema holds an agent's or a person's answer to a JSON Schema, and
// finds that answer among the prose that models put around it.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// maxReason bounds an error's text, which quotes the value and goes into a prompt.
const maxReason = 600

// A Schema is a compiled JSON Schema, safe for concurrent use.
type Schema struct {
	resolved *jsonschema.Resolved
}

// Compile reads a schema of draft 2020-12 or draft 7. It fetches nothing, so a
// $ref to another document is an error.
func Compile(raw json.RawMessage) (*Schema, error) {
	resolved, err := resolve(raw)
	if err != nil {
		return nil, fmt.Errorf("bad schema: %w", err)
	}
	return &Schema{resolved}, nil
}

func resolve(raw json.RawMessage) (*jsonschema.Resolved, error) {
	var root jsonschema.Schema
	if err := json.Unmarshal(raw, &root); err != nil {
		return nil, err
	}
	if err := checkTypes(&root); err != nil {
		return nil, err
	}
	return root.Resolve(&jsonschema.ResolveOptions{ValidateDefaults: true})
}

// checkTypes refuses a type such as "bool". The library accepts it, and then no
// answer fits, which would only show after several paid turns.
func checkTypes(s *jsonschema.Schema) error {
	if s == nil {
		return nil
	}
	known := []string{"object", "array", "string", "integer", "number", "boolean", "null"}
	for _, name := range append([]string{s.Type}, s.Types...) {
		if name != "" && !slices.Contains(known, name) {
			return fmt.Errorf("there is no type %q; use one of: %s", name, strings.Join(known, ", "))
		}
	}
	parts := slices.Concat(s.AllOf, s.AnyOf, s.OneOf, s.PrefixItems, s.ItemsArray,
		[]*jsonschema.Schema{s.Items, s.Contains, s.AdditionalProperties, s.Not, s.If, s.Then, s.Else})
	for _, named := range []map[string]*jsonschema.Schema{s.Properties, s.PatternProperties, s.Defs, s.Definitions} {
		for _, name := range slices.Sorted(maps.Keys(named)) {
			parts = append(parts, named[name])
		}
	}
	for _, part := range parts {
		if err := checkTypes(part); err != nil {
			return err
		}
	}
	return nil
}

// Validate says in what way value does not fit, or returns nil.
func (s *Schema) Validate(value json.RawMessage) error {
	if !json.Valid(value) {
		return fmt.Errorf("not JSON: %w", json.Unmarshal(value, new(any)))
	}
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber() // a float64 would round large integers
	var instance any
	if err := decoder.Decode(&instance); err != nil {
		return err
	}
	if err := s.resolved.Validate(instance); err != nil {
		return errors.New(reason(err))
	}
	return nil
}

// reason shortens the library's error, keeping both ends: the start says
// where the fault is, and the end says what was wanted.
func reason(err error) string {
	text := strings.TrimPrefix(err.Error(), "validating root: ")
	if len(text) <= maxReason {
		return text
	}
	return strings.ToValidUTF8(text[:maxReason/2]+" … "+text[len(text)-maxReason/2:], "")
}

// Extract returns the first value in text that fits the schema, byte for byte.
// It tries the whole text, then each fenced block, then the span from the first
// "{" to the last "}". The error says what did not fit, in words that can be
// put to the agent.
func (s *Schema) Extract(text string) (json.RawMessage, error) {
	var misfit, malformed error
	for _, candidate := range candidates(text) {
		value := json.RawMessage(strings.TrimSpace(candidate))
		err := s.Validate(value)
		switch {
		case err == nil:
			return value, nil
		case misfit == nil && json.Valid(value):
			misfit = err
		case malformed == nil && len(value) > 0 && value[0] == '{':
			malformed = err
		}
	}
	switch {
	case misfit != nil:
		return nil, misfit
	case malformed != nil:
		return nil, fmt.Errorf("the answer is %w", malformed)
	}
	return nil, errors.New("the answer holds no JSON")
}

// candidates returns the parts of text that may be the value, in the order that Extract tries them.
func candidates(text string) []string {
	all := []string{text}
	// No line of JSON starts with three backticks, even if one of its strings holds a fenced block.
	offset, start := 0, -1
	for line := range strings.Lines(text) {
		isFence := strings.HasPrefix(strings.TrimSpace(line), "```")
		if isFence && start < 0 {
			start = offset + len(line)
		} else if isFence {
			all = append(all, text[start:offset])
			start = -1
		}
		offset += len(line)
	}
	if first, last := strings.Index(text, "{"), strings.LastIndex(text, "}"); 0 <= first && first < last {
		all = append(all, text[first:last+1])
	}
	return all
}
