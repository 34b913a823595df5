package flow

import (
	"encoding/json"
	"fmt"
	"math"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
)

// The types of a param, which are also the members of the param module.
const (
	typeInt      = "int"
	typeFloat    = "float"
	typeBool     = "bool"
	typeString   = "string"
	typeChoice   = "choice"
	typeList     = "list"
	typeDuration = "duration"
	// TypePrivate is a folder of the user's for verify(files=), which agents cannot read.
	TypePrivate = "private"
)

func paramModule() *starlarkstruct.Module {
	members := starlark.StringDict{}
	for _, kind := range []string{typeInt, typeFloat, typeBool, typeString, typeChoice, typeList, typeDuration, TypePrivate} {
		members[kind] = builtin("param."+kind, func(c call) (starlark.Value, error) { return declareParam(c, kind) })
	}
	return &starlarkstruct.Module{Name: "param", Members: members}
}

// declareParam is param.<kind>(default, help=, …).
func declareParam(c call, kind string) (starlark.Value, error) {
	p := Param{Type: kind}
	var fallback, least, most starlark.Value
	pairs, positional := []any{"default?", &fallback}, 1
	switch kind {
	case typeInt, typeFloat, typeDuration:
		pairs = append(pairs, "min??", &least, "max??", &most)
	case typeChoice:
		pairs, positional = append(pairs, "choices?", (*stringList)(&p.Choices)), 2
	}
	if err := c.unpackKeywords(positional, append(pairs, "help?", &p.Help, "fixed?", &p.Fixed)...); err != nil {
		return nil, err
	}
	if kind == typeChoice && len(p.Choices) == 0 {
		return nil, c.errorf(`missing the choices, as in param.choice("fast", ["fast", "thorough"])`)
	}
	if err := p.setBounds(least, most); err != nil {
		return nil, c.errorf("%w", err)
	}
	if err := p.setDefault(fallback); err != nil {
		return nil, c.errorf("default: %w", err)
	}
	if kind == TypePrivate && p.Default != nil && p.Default != "" {
		return nil, c.errorf(`only the user can name such a folder; make the default ""`)
	}
	return &declared[Param]{p}, nil
}

func (p *Param) setBounds(least, most starlark.Value) (err error) {
	if p.Min, err = p.bound(least); err != nil {
		return fmt.Errorf("min: %w", err)
	}
	if p.Max, err = p.bound(most); err != nil {
		return fmt.Errorf("max: %w", err)
	}
	if p.Min != nil && p.Max != nil && *p.Min > *p.Max {
		return fmt.Errorf("min = %s is above max = %s", least, most)
	}
	return nil
}

func (p *Param) bound(v starlark.Value) (*float64, error) {
	if v == nil {
		return nil, nil //nolint:nilnil // nil is no bound
	}
	value, err := p.convert(v)
	if err != nil {
		return nil, err
	}
	n, _ := number(value)
	return &n, nil
}

func (p *Param) setDefault(v starlark.Value) (err error) {
	p.Required = v == nil
	if v == nil || v == starlark.None {
		return nil
	}
	if p.Default, err = p.convert(v); err != nil {
		return err
	}
	return p.check(p.Default)
}

// convert reads a value that the flow's author wrote.
func (p *Param) convert(v starlark.Value) (any, error) {
	switch p.Type {
	case typeInt:
		return unpackAs[int64](v)
	case typeBool:
		return unpackAs[bool](v)
	case typeFloat:
		n, ok := starlark.AsFloat(v)
		if !ok || !finite(n) {
			return nil, fmt.Errorf("got %s, want a finite number", v)
		}
		return n, nil
	case typeDuration:
		d, err := unpackAs[duration](v)
		return d.Seconds(), err
	case typeList:
		items, err := unpackAs[stringList](v)
		return []string(items), err
	}
	return unpackAs[string](v)
}

// decode returns a bound value as the flow sees it.
func (p *Param) decode(thread *starlark.Thread, encoded json.RawMessage) (starlark.Value, error) {
	value, err := fromJSON(thread, encoded)
	if err != nil {
		return nil, err
	}
	if n, ok := starlark.AsFloat(value); ok && p.Type != typeInt {
		return starlark.Float(n), nil // JSON does not tell 5.0 from 5
	}
	return value, nil
}

func unpackAs[T any](v starlark.Value) (value T, err error) {
	err = starlark.UnpackArg(v, &value)
	return value, err
}

func finite(n float64) bool { return !math.IsNaN(n) && !math.IsInf(n, 0) }

func number(value any) (float64, bool) {
	if n, ok := value.(int64); ok {
		return float64(n), true
	}
	n, ok := value.(float64)
	return n, ok
}
