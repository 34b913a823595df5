package flow

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/suggest"
)

// Bind reads params as a user typed them, fills in the defaults and reports all
// faults at once. Each value is an int64, a float64 (a duration is in seconds),
// a bool, a string, a []string, or nil where the default is None.
func (f *Flow) Bind(params map[string]string) (map[string]any, error) {
	bound := make(map[string]any, len(f.Params))
	var names []string
	var faults []error
	for _, p := range f.Params {
		names = append(names, p.Name)
		value, err := p.bind(f.Name, params)
		if err != nil {
			faults = append(faults, fmt.Errorf("param %s: %w", p.Name, err))
		}
		bound[p.Name] = value
	}
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if !slices.Contains(names, name) {
			faults = append(faults, fmt.Errorf("%s has no param %q; %s", f.Name, name, cmp.Or(suggest.Hint(name, names), "it takes none")))
		}
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	return bound, nil
}

// Decimal returns params in which no number is ambiguous: see [budget.Decimal].
func (f *Flow) Decimal(params map[string]string) map[string]string {
	params = maps.Clone(params)
	for _, p := range f.Params {
		if text, given := params[p.Name]; given && (p.Type == typeFloat || p.Type == typeDuration) {
			params[p.Name] = budget.Decimal(text)
		}
	}
	return params
}

// bind returns the param's value among those typed, or its default.
func (p *Param) bind(flow string, params map[string]string) (any, error) {
	text, given := params[p.Name]
	if !given && p.Required {
		return nil, fmt.Errorf("%s needs it; add -p %s=<%s>", flow, p.Name, p.Type)
	}
	if !given {
		return p.Default, nil
	}
	value, err := p.parse(text)
	if err != nil {
		return nil, err
	}
	return value, p.check(value)
}

// parse reads a value that a person typed.
func (p *Param) parse(text string) (any, error) {
	word := strings.TrimSpace(text)
	switch p.Type {
	case typeInt:
		n, err := strconv.ParseInt(word, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%q is not a whole number of at most 18 digits", text)
		}
		return n, nil
	case typeFloat:
		n, err := strconv.ParseFloat(word, 64)
		if err != nil || !finite(n) {
			return nil, fmt.Errorf("%q is not a number", text)
		}
		return n, budget.CheckNumber(word)
	case typeBool:
		return parseBool(word)
	case typeDuration:
		d, err := budget.ParseDuration(word)
		return d.Seconds(), err
	case typeList:
		return parseList(word)
	case typeChoice:
		if i := indexFold(p.Choices, word); i >= 0 {
			return p.Choices[i], nil
		}
	}
	return text, nil
}

// indexFold finds word as it is, else in any letter case.
func indexFold(words []string, word string) int {
	if i := slices.Index(words, word); i >= 0 {
		return i
	}
	return slices.IndexFunc(words, func(w string) bool { return strings.EqualFold(w, word) })
}

func parseBool(word string) (bool, error) {
	switch strings.ToLower(word) {
	case "true", "yes", "y", "on", "1":
		return true, nil
	case "false", "no", "n", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", word)
}

// parseList reads a,b,c or, for items that hold commas, a JSON array.
func parseList(text string) ([]string, error) {
	items := []string{}
	if !strings.HasPrefix(text, "[") {
		for item := range strings.SplitSeq(text, ",") {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
		return items, nil
	}
	var elements []json.RawMessage
	if err := json.Unmarshal([]byte(text), &elements); err != nil {
		return nil, fmt.Errorf(`%q is not a list; write a,b or ["a", "b"]`, text)
	}
	for _, element := range elements {
		items = append(items, unquoted(element))
	}
	return items, nil
}

// unquoted returns the text of a JSON string, and any other JSON as it is.
func unquoted(raw json.RawMessage) string {
	text := string(raw)
	_ = json.Unmarshal(raw, &text) // leaves text alone unless raw is a string
	return text
}

// check holds a value of the right type to the param's bounds and choices.
func (p *Param) check(value any) error {
	if word, ok := value.(string); ok && p.Type == typeChoice && !slices.Contains(p.Choices, word) {
		return fmt.Errorf("%q is not a choice; %s", word, suggest.Hint(word, p.Choices))
	}
	n, ok := number(value)
	switch {
	case ok && p.Min != nil && n < *p.Min:
		return fmt.Errorf("%s is too small; the least is %s", p.format(n), p.format(*p.Min))
	case ok && p.Max != nil && n > *p.Max:
		return fmt.Errorf("%s is too large; the most is %s", p.format(n), p.format(*p.Max))
	}
	return nil
}

func (p *Param) format(n float64) string {
	text := strconv.FormatFloat(n, 'f', -1, 64)
	if p.Type == typeDuration {
		return text + "s"
	}
	return text
}
