package decl

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/suggest"
)

// The types of a param.
const (
	TypeInt      = "int"
	TypeFloat    = "float"
	TypeBool     = "bool"
	TypeString   = "string"
	TypeChoice   = "choice"
	TypeList     = "list"
	TypeDuration = "duration"
	TypeJSON     = "json"    // any JSON value; a text that is not JSON is taken as a string
	TypePrivate  = "private" // a folder of the user's that verify(files=) may use and agents cannot read
)

// A Param is a typed setting of a flow.
type Param struct {
	Name     string   `json:"name"`
	Type     string   `json:"type"`
	Help     string   `json:"help,omitempty"`
	Default  any      `json:"default"` // nil, or of the Go type that [Flow.Bind] gives
	Required bool     `json:"required"`
	Fixed    bool     `json:"fixed,omitempty"` // a resume cannot change it once finished work depends on it
	Choices  []string `json:"choices,omitempty"`
	// Min and Max bound a number, or a duration in seconds.
	Min *float64 `json:"min,omitempty"`
	Max *float64 `json:"max,omitempty"`
}

// Param returns the param of that name, or nil if the flow declares none.
func (f *Flow) Param(name string) *Param {
	if i := slices.IndexFunc(f.Params, func(p Param) bool { return p.Name == name }); i >= 0 {
		return &f.Params[i]
	}
	return nil
}

// Bind reads params as a user typed them, fills in the defaults and reports all
// faults at once. Each value is an int64, a float64 (a duration is in seconds),
// a bool, a string, a []string, a json.RawMessage, or nil where the default is None.
func (f *Flow) Bind(params map[string]string) (map[string]any, error) {
	bound := make(map[string]any, len(f.Params))
	var faults []error
	for _, p := range f.Params {
		value, err := p.bind(f.Name, params)
		if err != nil {
			faults = append(faults, fmt.Errorf("param %s: %w", p.Name, err))
		}
		bound[p.Name] = value
	}
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if f.Param(name) == nil {
			faults = append(faults, fmt.Errorf("%s has no param %q; %s", f.Name, name, cmp.Or(suggest.Hint(name, f.ParamNames()), "it takes none")))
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
		if text, given := params[p.Name]; given && (p.Type == TypeFloat || p.Type == TypeDuration) {
			params[p.Name] = budget.Decimal(text)
		}
	}
	return params
}

// ChangedParams compares two sets of params as they were typed, and returns the earlier value of each one that differs.
// It leaves out private folders, and params whose earlier text is no longer valid.
func (f *Flow) ChangedParams(before, now map[string]string) map[string]json.RawMessage {
	changed := map[string]json.RawMessage{}
	before = f.Decimal(before)
	for _, p := range f.Params {
		was, errBefore := p.bind(f.Name, before)
		is, errNow := p.bind(f.Name, now)
		if errBefore == nil && errNow == nil && p.Type != TypePrivate && !bytes.Equal(EncodeParam(was), EncodeParam(is)) {
			changed[p.Name] = EncodeParam(was)
		}
	}
	return changed
}

// EncodeParam returns a value from [Flow.Bind] as JSON, the form in which the journal keeps it.
func EncodeParam(value any) json.RawMessage {
	encoded, _ := json.Marshal(value) // a bound value is plain data
	return encoded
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
	return value, p.Check(value)
}

// parse reads a value that a person typed.
func (p *Param) parse(text string) (any, error) {
	word := strings.TrimSpace(text)
	switch p.Type {
	case TypeInt:
		n, err := strconv.ParseInt(word, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%q is not a whole number of at most 18 digits", text)
		}
		return n, nil
	case TypeFloat:
		n, err := strconv.ParseFloat(word, 64)
		if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
			return nil, fmt.Errorf("%q is not a number", text)
		}
		return n, budget.CheckNumber(word)
	case TypeBool:
		return ParseBool(word)
	case TypeDuration:
		d, err := budget.ParseDuration(word)
		return d.Seconds(), err
	case TypeList:
		return ParseList(word)
	case TypeJSON:
		return parseJSON(text), nil
	case TypeChoice:
		if i := IndexFold(p.Choices, word); i >= 0 {
			return p.Choices[i], nil
		}
	}
	return text, nil
}

// parseJSON returns text as compact JSON, or as a JSON string if it is not valid.
func parseJSON(text string) json.RawMessage {
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(text)) != nil {
		return EncodeParam(text)
	}
	return compact.Bytes()
}

// Check returns an error if a value of the param's type is outside its bounds or its choices.
func (p *Param) Check(value any) error {
	switch value := value.(type) {
	case string:
		if p.Type == TypeChoice && !slices.Contains(p.Choices, value) {
			return fmt.Errorf("%q is not a choice; %s", value, suggest.Hint(value, p.Choices))
		}
	case int64:
		return p.Check(float64(value))
	case float64:
		if p.Min != nil && value < *p.Min {
			return fmt.Errorf("%s is too small; the least is %s", p.format(value), p.format(*p.Min))
		}
		if p.Max != nil && value > *p.Max {
			return fmt.Errorf("%s is too large; the most is %s", p.format(value), p.format(*p.Max))
		}
	}
	return nil
}

func (p *Param) format(n float64) string {
	text := strconv.FormatFloat(n, 'f', -1, 64)
	if p.Type == TypeDuration {
		return text + "s"
	}
	return text
}

// IndexFold returns the index of word in words, or -1. An exact match wins over one in another letter case.
func IndexFold(words []string, word string) int {
	if i := slices.Index(words, word); i >= 0 {
		return i
	}
	return slices.IndexFunc(words, func(w string) bool { return strings.EqualFold(w, word) })
}

// ParseBool reads the usual ways to type yes and no.
func ParseBool(word string) (bool, error) {
	switch strings.ToLower(word) {
	case "true", "yes", "y", "on", "1":
		return true, nil
	case "false", "no", "n", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", word)
}

// ParseList reads a,b,c or, for items that hold commas, a JSON array.
func ParseList(text string) ([]string, error) {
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
		items = append(items, Unquoted(element))
	}
	return items, nil
}

// Unquoted returns the text of a JSON string, and any other JSON as it is.
func Unquoted(raw json.RawMessage) string {
	text := string(raw)
	_ = json.Unmarshal(raw, &text) // leaves text alone unless raw is a string
	return text
}
