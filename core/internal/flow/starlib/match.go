package starlib

import (
	"errors"
	"fmt"
	"slices"

	"go.starlark.net/starlark"
)

// A match is where a pattern was found. Its offsets count bytes, as a string's indexes do.
type match struct {
	meter Meter
	text  string
	names []string // by group; "" for one without a name
	spans [][2]int // by group; -1 for one that took no part
}

func (m *match) String() string {
	return fmt.Sprintf("<re.Match span=(%d, %d) match=%s>", m.spans[0][0], m.spans[0][1], m.group(0, nil))
}
func (*match) Type() string          { return "re.Match" }
func (*match) Freeze()               {}
func (*match) Truth() starlark.Bool  { return true }
func (*match) Hash() (uint32, error) { return 0, errors.New("unhashable type: re.Match") }
func (*match) AttrNames() []string {
	return []string{"end", "group", "groupdict", "groups", "span", "start"}
}

func (m *match) Attr(name string) (starlark.Value, error) {
	var method function
	switch name {
	case "group":
		method = m.callGroup
	case "groups":
		method = withDefault(func(absent starlark.Value) starlark.Value { return m.groups(absent) })
	case "groupdict":
		method = withDefault(m.named)
	case "start":
		method = m.offsets(func(span starlark.Tuple) starlark.Value { return span[0] })
	case "end":
		method = m.offsets(func(span starlark.Tuple) starlark.Value { return span[1] })
	case "span":
		method = m.offsets(func(span starlark.Tuple) starlark.Value { return span })
	default:
		return nil, nil
	}
	return m.meter.builtin(name, method), nil
}

// Get serves m[1] and m["name"].
func (m *match) Get(key starlark.Value) (value starlark.Value, found bool, err error) {
	number, err := groupNumber(key, m.names)
	if err != nil {
		return nil, false, err
	}
	return m.group(number, starlark.None), true, nil
}

func groupNumber(key starlark.Value, names []string) (int, error) {
	number, err := starlark.AsInt32(key)
	if err != nil {
		number = -1
	}
	if name, _ := starlark.AsString(key); name != "" {
		number = slices.Index(names, name)
	}
	if number < 0 || number >= len(names) {
		return 0, fmt.Errorf("the pattern has no group %.40s", key)
	}
	return number, nil
}

func (m *match) group(number int, absent starlark.Value) starlark.Value {
	span := m.spans[number]
	if span[0] < 0 {
		return absent
	}
	return starlark.String(m.text[span[0]:span[1]])
}

func (m *match) groups(absent starlark.Value) starlark.Tuple {
	groups := make(starlark.Tuple, len(m.spans)-1)
	for i := range groups {
		groups[i] = m.group(i+1, absent)
	}
	return groups
}

func (m *match) named(absent starlark.Value) starlark.Value {
	dict := new(starlark.Dict)
	for number, name := range m.names {
		if name != "" {
			_ = dict.SetKey(starlark.String(name), m.group(number, absent)) // a new dict takes any string
		}
	}
	return dict
}

// found returns the match's item for findall: its text, its one group, or a tuple of its groups.
func (m *match) found() starlark.Value {
	if len(m.spans) > 2 {
		return m.groups(starlark.String(""))
	}
	return m.group(len(m.spans)-1, starlark.String(""))
}

// callGroup is group(*groups).
func (m *match) callGroup(c call) (starlark.Value, error) {
	if err := starlark.UnpackArgs(c.name, nil, c.kwargs); err != nil {
		return nil, err
	}
	texts := make(starlark.Tuple, len(c.args))
	for i, key := range c.args {
		var err error
		if texts[i], _, err = m.Get(key); err != nil {
			return nil, c.errorf("%w", err)
		}
	}
	switch len(texts) {
	case 0:
		return m.group(0, nil), nil
	case 1:
		return texts[0], nil
	}
	return texts, nil
}

func withDefault(fn func(absent starlark.Value) starlark.Value) function {
	return func(c call) (starlark.Value, error) {
		var absent starlark.Value = starlark.None
		err := c.unpack("default?", &absent)
		return fn(absent), err
	}
}

func (m *match) offsets(pick func(span starlark.Tuple) starlark.Value) function {
	return func(c call) (starlark.Value, error) {
		var key starlark.Value = starlark.MakeInt(0)
		if err := c.unpack("group?", &key); err != nil {
			return nil, err
		}
		number, err := groupNumber(key, m.names)
		if err != nil {
			return nil, c.errorf("%w", err)
		}
		return pick(starlark.Tuple{starlark.MakeInt(m.spans[number][0]), starlark.MakeInt(m.spans[number][1])}), nil
	}
}
