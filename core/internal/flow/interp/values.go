package interp

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"strings"
	"time"

	starjson "go.starlark.net/lib/json"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/flow/effect"
)

// An object is a Starlark value with read-only attributes. Each belongs to one run.
type object struct {
	kind     string
	attrs    starlark.StringDict
	printing bool // String is running, so a second call means a cycle
	handle   any  // the Go value behind it, for built-ins that take it as an argument
	// unlisted has attributes that can be read by name, but that str(), dir() and json.encode leave out.
	unlisted starlark.StringDict
	// read, unless nil, gives an attribute's value in place of attrs.
	read func(name string) (starlark.Value, error)
}

func newObject(kind string, attrs starlark.StringDict) *object {
	return &object{kind: kind, attrs: attrs}
}

// handleOf returns what v stands for, if that is a T.
func handleOf[T any](v starlark.Value) (handle T, ok bool) {
	if o, isObject := v.(*object); isObject {
		handle, ok = o.handle.(T)
	}
	return handle, ok
}

func (o *object) Type() string          { return o.kind }
func (o *object) Freeze()               {}
func (o *object) Truth() starlark.Bool  { return true }
func (o *object) Hash() (uint32, error) { return 0, fmt.Errorf("unhashable type: %s", o.kind) }
func (o *object) AttrNames() []string   { return o.attrs.Keys() }

func (o *object) Attr(name string) (starlark.Value, error) {
	value, ok := o.attrs[name]
	switch {
	case o.unlisted.Has(name):
		return o.unlisted[name], nil
	case len(o.attrs) == 0:
		return nil, starlark.NoSuchAttrError(fmt.Sprintf("%s has no .%s; the flow declares none", o.kind, name))
	case !ok: // Starlark adds the nearest name to this error
		return nil, starlark.NoSuchAttrError(fmt.Sprintf("%s has no .%s, only .%s", o.kind, name, strings.Join(o.AttrNames(), " .")))
	case o.read != nil:
		return o.read(name)
	}
	return value, nil
}

func (o *object) String() string {
	if o.printing {
		return o.kind + "(...)"
	}
	o.printing = true
	defer func() { o.printing = false }()
	var fields []string
	for _, name := range o.AttrNames() {
		value, err := o.Attr(name)
		if _, method := value.(*starlark.Builtin); err == nil && !method {
			fields = append(fields, name+" = "+value.String())
		}
	}
	return o.kind + "(" + strings.Join(fields, ", ") + ")"
}

// Str is Starlark's str().
func Str(v starlark.Value) string {
	if text, ok := starlark.AsString(v); ok {
		return text
	}
	return v.String()
}

// StringList returns texts as a Starlark list.
func StringList[T ~string](texts []T) *starlark.List {
	items := make([]starlark.Value, len(texts))
	for i, text := range texts {
		items[i] = starlark.String(text)
	}
	return starlark.NewList(items)
}

func floatOrNone(n *float64) starlark.Value {
	if n == nil {
		return starlark.None
	}
	return starlark.Float(*n)
}

// stringsArg unpacks a list or tuple of strings.
type stringsArg []string

func (l *stringsArg) Unpack(v starlark.Value) error {
	items, ok := v.(starlark.Sequence)
	if _, indexed := v.(starlark.Indexable); !ok || !indexed {
		return fmt.Errorf("got %s, want a list of strings", v.Type())
	}
	*l = stringsArg{}
	for item := range starlark.Elements(items) {
		text, ok := starlark.AsString(item)
		if !ok {
			return fmt.Errorf("got %s in the list, want only strings", item.Type())
		}
		*l = append(*l, text)
	}
	return nil
}

// duration unpacks a number of seconds, or a string such as "1h30m".
type duration struct{ time.Duration }

func (d *duration) Unpack(v starlark.Value) (err error) {
	if text, ok := starlark.AsString(v); ok {
		d.Duration, err = budget.ParseDuration(budget.Decimal(text))
		return err
	}
	seconds, ok := starlark.AsFloat(v)
	if !ok {
		return fmt.Errorf(`got %s, want seconds or a string such as "5m"`, v.Type())
	}
	nanoseconds := math.Ceil(seconds * float64(time.Second))
	if math.IsNaN(seconds) || seconds < 0 || nanoseconds >= math.MaxInt64 {
		return fmt.Errorf("%s seconds is not between 0 and 292 years", v)
	}
	d.Duration = time.Duration(nanoseconds)
	return nil
}

// dictOf unpacks a dict from names to Ts, in order.
type dictOf[T starlark.Value] []named[T]

type named[T any] struct {
	name  string
	value T
}

func (d *dictOf[T]) Unpack(v starlark.Value) error {
	dict, ok := v.(*starlark.Dict)
	if !ok {
		return fmt.Errorf("got %s, want dict", v.Type())
	}
	for key, item := range dict.Entries() {
		name, ok := starlark.AsString(key)
		if !ok {
			return fmt.Errorf("got the key %s, want a string", key)
		}
		value, ok := item.(T)
		if !ok {
			return fmt.Errorf("%s is %s, want %s", key, item.Type(), value.Type())
		}
		*d = append(*d, named[T]{name, value})
	}
	return nil
}

func stringOrNone(text string) starlark.Value {
	if text == "" {
		return starlark.None
	}
	return starlark.String(text)
}

// jsonModule is Starlark's json, with a decode that is safe on an agent's text.
func jsonModule() *starlarkstruct.Module {
	members := maps.Clone(starjson.Module.Members)
	members["decode"] = builtin("json.decode", decodeJSON)
	return &starlarkstruct.Module{Name: "json", Members: members}
}

// decodeJSON validates the text with Go's parser first. That bounds the nesting, while Starlark's would overflow the stack.
func decodeJSON(c invocation) (starlark.Value, error) {
	var text string
	var fallback starlark.Value
	if err := c.unpack("x", &text, "default?", &fallback); err != nil {
		return nil, err
	}
	var raw json.RawMessage
	err := json.Unmarshal([]byte(text), &raw)
	switch {
	case err == nil:
		return FromJSON(c.thread, raw)
	case fallback != nil:
		return fallback, nil
	}
	return nil, c.errorf("%w", err)
}

// FromJSON decodes valid JSON. Empty input gives None.
func FromJSON(thread *starlark.Thread, raw json.RawMessage) (starlark.Value, error) {
	if len(raw) == 0 {
		return starlark.None, nil
	}
	return starlark.Call(thread, starjson.Module.Members["decode"], starlark.Tuple{starlark.String(raw)}, nil)
}

func toJSON(thread *starlark.Thread, v starlark.Value) (json.RawMessage, error) {
	text, err := starlark.Call(thread, starjson.Module.Members["encode"], starlark.Tuple{v}, nil)
	if err != nil {
		return nil, err
	}
	raw := json.RawMessage(Str(text))
	if !json.Valid(raw) {
		return nil, errors.New("the value has no JSON form")
	}
	return raw, nil
}

// toJSONOrString encodes a value as JSON, or else its str(), so that an odd result cannot fail finished work.
func toJSONOrString(thread *starlark.Thread, v starlark.Value) json.RawMessage {
	raw, err := toJSON(thread, v)
	if err != nil {
		raw, _ = json.Marshal(Str(v)) // a string always encodes
	}
	return raw
}

// fromGo converts what encoding/json can encode.
func fromGo(thread *starlark.Thread, v any) (starlark.Value, error) {
	raw, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	return FromJSON(thread, raw)
}

// envArg unpacks an environment.
type envArg struct{ *object }

func (a *envArg) Unpack(v starlark.Value) error {
	env, ok := handleOf[environment](v)
	if !ok {
		return fmt.Errorf("got %s, want an environment such as ctx.workspace", v.Type())
	}
	if env.role.Pool {
		return errors.New("got a pool, want an environment such as its instance()")
	}
	a.object = v.(*object)
	return nil
}

func (a envArg) env() environment { return a.handle.(environment) }

func (a envArg) name() effect.Env { return a.env().name }

func (a envArg) from() effect.From {
	return effect.From{Source: a.name(), SourceGrant: a.env().role.Grant}
}

// turnBudget unpacks one turn's budget. It is hard by default, since a graceful limit only ever refuses a later turn.
type turnBudget budget.Limits

func (b *turnBudget) Unpack(v starlark.Value) error {
	b.Hard = bool(v.Truth())
	return (*limitsArg)(b).Unpack(v)
}

// limitsArg unpacks a dict with the keys and values that -b takes.
type limitsArg budget.Limits

func (b *limitsArg) Unpack(v starlark.Value) error {
	var entries dictOf[starlark.Value]
	if err := entries.Unpack(v); err != nil {
		return err
	}
	for _, entry := range entries {
		text := Str(entry.value)
		switch entry.value.(type) {
		case starlark.NoneType:
			continue
		case starlark.Bool:
			text = strings.ToLower(text)
		}
		if err := (*budget.Limits)(b).Set(entry.name, budget.Decimal(text)); err != nil {
			return err
		}
	}
	return nil
}
