package interp

import (
	"encoding/json"
	"fmt"
	"math"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"hmz.local/core/internal/flow/decl"
)

func paramModule() *starlarkstruct.Module {
	members := starlark.StringDict{}
	for _, kind := range []string{decl.TypeInt, decl.TypeFloat, decl.TypeBool, decl.TypeString, decl.TypeChoice, decl.TypeList, decl.TypeDuration, decl.TypePrivate} {
		members[kind] = builtin("param."+kind, func(c call) (starlark.Value, error) { return declareParam(c, kind) })
	}
	return &starlarkstruct.Module{Name: "param", Members: members}
}

// declareParam is param.<kind>(default, help=, …).
func declareParam(c call, kind string) (starlark.Value, error) {
	p := decl.Param{Type: kind}
	var fallback, least, most starlark.Value
	pairs, positional := []any{"default?", &fallback}, 1
	switch kind {
	case decl.TypeInt, decl.TypeFloat, decl.TypeDuration:
		pairs = append(pairs, "min??", &least, "max??", &most)
	case decl.TypeChoice:
		pairs, positional = append(pairs, "choices?", (*stringList)(&p.Choices)), 2
	}
	if err := c.unpackKeywords(positional, append(pairs, "help?", &p.Help, "fixed?", &p.Fixed)...); err != nil {
		return nil, err
	}
	if kind == decl.TypeChoice && len(p.Choices) == 0 {
		return nil, c.errorf(`missing the choices, as in param.choice("fast", ["fast", "thorough"])`)
	}
	if err := setBounds(&p, least, most); err != nil {
		return nil, c.errorf("%w", err)
	}
	if err := setDefault(&p, fallback); err != nil {
		return nil, c.errorf("default: %w", err)
	}
	if kind == decl.TypePrivate && p.Default != nil && p.Default != "" {
		return nil, c.errorf(`only the user can name such a folder; make the default ""`)
	}
	return &declared[decl.Param]{p}, nil
}

func setBounds(p *decl.Param, least, most starlark.Value) (err error) {
	if p.Min, err = bound(p, least); err != nil {
		return fmt.Errorf("min: %w", err)
	}
	if p.Max, err = bound(p, most); err != nil {
		return fmt.Errorf("max: %w", err)
	}
	if p.Min != nil && p.Max != nil && *p.Min > *p.Max {
		return fmt.Errorf("min = %s is above max = %s", least, most)
	}
	return nil
}

func bound(p *decl.Param, v starlark.Value) (*float64, error) {
	if v == nil {
		return nil, nil //nolint:nilnil // nil is no bound
	}
	value, err := convert(p, v)
	if err != nil {
		return nil, err
	}
	if n, ok := value.(int64); ok {
		return new(float64(n)), nil
	}
	return new(value.(float64)), nil
}

func setDefault(p *decl.Param, v starlark.Value) (err error) {
	p.Required = v == nil
	if v == nil || v == starlark.None {
		return nil
	}
	if p.Default, err = convert(p, v); err != nil {
		return err
	}
	return p.Check(p.Default)
}

// convert reads a value that the flow's author wrote.
func convert(p *decl.Param, v starlark.Value) (any, error) {
	switch p.Type {
	case decl.TypeInt:
		return unpackAs[int64](v)
	case decl.TypeBool:
		return unpackAs[bool](v)
	case decl.TypeFloat:
		n, ok := starlark.AsFloat(v)
		if !ok || math.IsNaN(n) || math.IsInf(n, 0) {
			return nil, fmt.Errorf("got %s, want a finite number", v)
		}
		return n, nil
	case decl.TypeDuration:
		d, err := unpackAs[duration](v)
		return d.Seconds(), err
	case decl.TypeList:
		items, err := unpackAs[stringList](v)
		return []string(items), err
	}
	return unpackAs[string](v)
}

// decode returns a bound value as the flow sees it.
func decode(p *decl.Param, thread *starlark.Thread, encoded json.RawMessage) (starlark.Value, error) {
	value, err := fromJSON(thread, encoded)
	if err != nil {
		return nil, err
	}
	if n, ok := starlark.AsFloat(value); ok && p.Type != decl.TypeInt {
		return starlark.Float(n), nil // JSON does not tell 5.0 from 5
	}
	return value, nil
}

func unpackAs[T any](v starlark.Value) (value T, err error) {
	err = starlark.UnpackArg(v, &value)
	return value, err
}
