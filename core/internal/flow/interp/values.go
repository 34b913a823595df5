package interp

import (
	"fmt"
	"math"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/config/budget"
)

// An object is a read-only set of attributes. Each belongs to one run.
type object struct {
	kind     string
	attrs    starlark.StringDict
	printing bool // String is under way, and a list has led back here
	handle   any  // what it stands for, when a built-in takes it as an argument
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
	case !ok:
		return nil, starlark.NoSuchAttrError(noAttr(o.kind, name, o.AttrNames())) // Starlark adds the nearest name
	case o.read != nil:
		return o.read(name)
	}
	return value, nil
}

func noAttr(kind, name string, known []string) string {
	if len(known) == 0 {
		return fmt.Sprintf("%s has no .%s; the flow declares none", kind, name)
	}
	return fmt.Sprintf("%s has no .%s, only .%s", kind, name, strings.Join(known, " ."))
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

// plain is Starlark's str().
func plain(v starlark.Value) string {
	if text, ok := starlark.AsString(v); ok {
		return text
	}
	return v.String()
}

// stringList unpacks a list or tuple of strings.
type stringList []string

func (l *stringList) Unpack(v starlark.Value) error {
	items, ok := v.(starlark.Sequence)
	if _, indexed := v.(starlark.Indexable); !ok || !indexed {
		return fmt.Errorf("got %s, want a list of strings", v.Type())
	}
	*l = stringList{}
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
	if fits := seconds >= 0 && nanoseconds < math.MaxInt64; !fits {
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
