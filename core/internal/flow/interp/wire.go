package interp

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/config/budget"
	"hmz.local/sdk/plugin/failure"
	contract "hmz.local/sdk/plugin/runner"
)

const (
	tagKey = "$hmz"
	// maxObjects is how many objects a runner may hold without releasing them.
	maxObjects = 100_000
	// keptErrors is how many of its latest errors a runner can name by their Ref.
	keptErrors = 4096
)

// A wire turns Starlark values into a runner's JSON and back. It numbers the objects and errors that the runner gets.
type wire struct {
	relay  *relay
	thread *starlark.Thread

	lastObject int64
	objects    map[int64]heldObject
	numbers    map[*object]int64

	lastError int64
	errors    map[int64]*Error
}

// A heldObject is an object that a runner has been given.
type heldObject struct {
	*object
	frame *frame // the only call that may use it
	name  string // says where it came from, in the same way in every replay
}

func newWire(r *relay, thread *starlark.Thread) *wire {
	return &wire{relay: r, thread: thread, objects: map[int64]heldObject{}, numbers: map[*object]int64{}, errors: map[int64]*Error{}}
}

// drop forgets an object, and returns it if it was held.
func (w *wire) drop(id int64) (held heldObject, known bool) {
	held, known = w.objects[id]
	delete(w.objects, id)
	delete(w.numbers, held.object)
	return held, known
}

func (w *wire) dropAllOf(f *frame) {
	for id, held := range w.objects {
		if held.frame == f {
			w.drop(id)
		}
	}
}

// object returns an object that a runner names in the call f.
func (w *wire) object(id int64, f *frame) (*object, error) {
	held, known := w.objects[id]
	switch {
	case id < 1 || id > w.lastObject:
		w.relay.blame(failure.Denied, "asked for the object %d, which it was never given", id)
		return nil, w.relay.fault
	case !known:
		return nil, errors.New("the object has been released, or its call has ended")
	case held.frame != f:
		return nil, raise(failure.Denied, "flow %s is refused the %s of flow %s; a call may use only what it was given", f.flow.Name, held.kind, held.frame.flow.Name)
	}
	return held.object, nil
}

// encodeArguments fills in the arguments of the Run or Invoke that begins s.
func (w *wire) encodeArguments(m *contract.Message, s *scope, args starlark.Tuple, kwargs []starlark.Tuple) error {
	for i, arg := range args {
		raw, err := w.encode(arg, s.frame, s.prefix+strconv.Itoa(i))
		if err != nil {
			return err
		}
		m.Args = append(m.Args, raw)
	}
	m.Kwargs = map[string]json.RawMessage{}
	for _, pair := range kwargs {
		raw, err := w.encode(pair[1], s.frame, s.prefix+Str(pair[0]))
		if err != nil {
			return err
		}
		m.Kwargs[Str(pair[0])] = raw
	}
	return nil
}

// encode returns a value of the call f as JSON. The objects in it are named after name.
func (w *wire) encode(v starlark.Value, f *frame, name string) (json.RawMessage, error) {
	switch v := v.(type) {
	case starlark.String:
		return encodeText(string(v))
	case starlark.Bytes:
		return encodeText(string(v))
	case starlark.Float:
		if math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) {
			return json.RawMessage("null"), nil
		}
	case *object:
		return w.encodeObject(v, f, name)
	case *starlark.Dict:
		var entries dictOf[starlark.Value]
		if err := entries.Unpack(v); err != nil {
			return nil, err
		}
		fields, err := w.encodeFields(entries, f, name)
		if _, clashes, _ := v.Get(starlark.String(tagKey)); clashes {
			fields = fmt.Appendf(nil, `{%q:"dict","fields":%s}`, tagKey, fields)
		}
		return fields, err
	case starlark.Iterable:
		items := []json.RawMessage{}
		for item := range starlark.Elements(v) {
			raw, err := w.encode(item, f, name+"/"+strconv.Itoa(len(items)))
			if err != nil {
				return nil, err
			}
			items = append(items, raw)
		}
		return json.Marshal(items)
	}
	return toJSON(w.thread, v)
}

func encodeText(text string) (json.RawMessage, error) {
	if utf8.ValidString(text) {
		return json.Marshal(text)
	}
	return json.Marshal(contract.Tagged{Tag: "bytes", Base64: []byte(text)})
}

// encodeFields returns a JSON object that keeps the entries' order.
func (w *wire) encodeFields(entries dictOf[starlark.Value], f *frame, name string) (json.RawMessage, error) {
	encoded := []byte("{")
	for i, entry := range entries {
		value, err := w.encode(entry.value, f, name+"/"+entry.name)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			encoded = append(encoded, ',')
		}
		key, _ := json.Marshal(entry.name) // a string always encodes
		encoded = append(append(append(encoded, key...), ':'), value...)
	}
	return append(encoded, '}'), nil
}

func (w *wire) encodeObject(o *object, f *frame, name string) (json.RawMessage, error) {
	var entries dictOf[starlark.Value]
	hasMethods := false
	for _, attr := range append(o.AttrNames(), o.unlisted.Keys()...) {
		value, err := o.Attr(attr)
		if err != nil {
			return nil, err
		}
		if _, isMethod := value.(*starlark.Builtin); isMethod {
			hasMethods = true
		} else {
			entries = append(entries, named[starlark.Value]{attr, value})
		}
	}
	fields, err := w.encodeFields(entries, f, name)
	if err != nil || !hasMethods {
		return fields, err
	}
	if w.numbers[o] == 0 {
		if len(w.objects) >= maxObjects {
			return nil, overLimit("flow %s holds more than %d sessions, agents and environments at once; is a loop missing its end?", f.flow.Name, maxObjects)
		}
		w.lastObject++
		w.numbers[o] = w.lastObject
		w.objects[w.lastObject] = heldObject{o, f, name}
	}
	return fmt.Appendf(nil, `{%q:"object","id":%d,"type":%q,"fields":%s}`, tagKey, w.numbers[o], o.kind, fields), nil
}

// decode returns the value of a runner's JSON in the call f.
func (w *wire) decode(raw json.RawMessage, f *frame) (starlark.Value, error) {
	value, err := FromJSON(w.thread, raw)
	if err != nil {
		return nil, err
	}
	return w.untag(value, f)
}

// untag replaces each tagged dict in a decoded value with what it stands for.
func (w *wire) untag(v starlark.Value, f *frame) (starlark.Value, error) {
	switch v := v.(type) {
	case *starlark.List:
		for i := range v.Len() {
			item, err := w.untag(v.Index(i), f)
			if err != nil {
				return nil, err
			}
			_ = v.SetIndex(i, item) // the list is not frozen
		}
	case *starlark.Dict:
		if tag, isTagged, _ := v.Get(starlark.String(tagKey)); isTagged {
			return w.resolve(Str(tag), v, f)
		}
		return w.untagEntries(v, f)
	}
	return v, nil
}

func (w *wire) untagEntries(dict *starlark.Dict, f *frame) (starlark.Value, error) {
	for _, entry := range dict.Items() {
		value, err := w.untag(entry[1], f)
		if err != nil {
			return nil, err
		}
		_ = dict.SetKey(entry[0], value) // the dict is not frozen
	}
	return dict, nil
}

func (w *wire) resolve(tag string, tagged *starlark.Dict, f *frame) (starlark.Value, error) {
	fields, _, _ := tagged.Get(starlark.String("fields"))
	if entries, isDict := fields.(*starlark.Dict); tag == "dict" && isDict {
		return w.untagEntries(entries, f)
	}
	var t contract.Tagged
	err := json.Unmarshal(toJSONOrString(w.thread, tagged), &t)
	switch {
	case err != nil:
	case tag == "object":
		return w.object(t.ID, f)
	case tag == "function":
		return &foreignFunction{w.relay, t.ID}, nil
	case tag == "bytes":
		return starlark.String(t.Base64), nil
	}
	return nil, fmt.Errorf("a value with the key %s is no object, function, dict or bytes", tagKey)
}

// A request is a call that a runner asks for.
type request struct {
	fn       starlark.Value
	receiver *object // nil for a global function
	args     starlark.Tuple
	kwargs   []starlark.Tuple
}

func (w *wire) decodeRequest(m contract.Message, f *frame) (r request, err error) {
	if m.Object == 0 {
		r.fn, err = w.relay.global(m.Name)
	} else if r.receiver, err = w.object(m.Object, f); err == nil {
		r.fn, err = r.receiver.Attr(m.Name)
	}
	if err == nil {
		r.args, r.kwargs, err = w.decodeArguments(m, f)
	}
	return r, err
}

func (w *wire) decodeArguments(m contract.Message, f *frame) (args starlark.Tuple, kwargs []starlark.Tuple, err error) {
	for _, raw := range m.Args {
		arg, err := w.decode(raw, f)
		if err != nil {
			return args, nil, err
		}
		args = append(args, arg)
	}
	for _, key := range slices.Sorted(maps.Keys(m.Kwargs)) {
		arg, err := w.decode(m.Kwargs[key], f)
		if err != nil {
			return args, kwargs, err
		}
		kwargs = append(kwargs, starlark.Tuple{starlark.String(key), arg})
	}
	return args, kwargs, nil
}

// keyOf returns a hash of what a request asks. Journals store it in the IDs of steps, so it must not change. Like a step's digest,
// it leaves out budgets, timeouts and what only views read.
func (w *wire) keyOf(m contract.Message, r request) [8]byte {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q%q%q", m.Name, m.Key, w.objects[w.numbers[r.receiver]].name)
	w.describe(sum, r.args)
	for _, pair := range r.kwargs {
		if name := Str(pair[0]); name != "budget" && name != "timeout" && name != "housekeeping" && pair[1] != starlark.None {
			w.describe(sum, pair)
		}
	}
	return [8]byte(sum.Sum(nil))
}

// describe writes a value without the numbers of its objects and functions, which depend on the order of the requests.
func (w *wire) describe(out io.Writer, v starlark.Value) {
	switch v := v.(type) {
	case *object:
		fmt.Fprintf(out, "<%q>", w.objects[w.numbers[v]].name)
	case *foreignFunction:
		fmt.Fprint(out, "<>")
	case starlark.String:
		fmt.Fprintf(out, "%d:%s", len(v), string(v))
	case *starlark.Dict:
		fmt.Fprint(out, "{")
		for _, entry := range v.Items() {
			w.describe(out, entry)
		}
		fmt.Fprint(out, "}")
	case starlark.Iterable:
		fmt.Fprint(out, "[")
		for item := range starlark.Elements(v) {
			w.describe(out, item)
		}
		fmt.Fprint(out, "]")
	default:
		fmt.Fprint(out, v, ";")
	}
}

// encodeError returns an error for the runner, and remembers it in case the runner lets it escape.
func (w *wire) encodeError(fault *Error) *contract.Error {
	w.lastError++
	w.errors[w.lastError] = fault
	delete(w.errors, w.lastError-keptErrors)
	e := &contract.Error{Kind: string(fault.Failure.Kind), Message: fault.Failure.Message, Trace: fault.Trace, Fatal: fault.fatal, Ref: w.lastError}
	if value, err := FromJSON(w.thread, fault.Value); err == nil && fault.Value != nil {
		e.Value, _ = w.encode(value, nil, "") // it is plain data
	}
	if fault.Failure.Kind == failure.Budget {
		e.Limit, e.Own = budget.SpentIn(fault.Error())
	}
	return e
}

// decodeError returns the error with which a runner has ended a Run or an Invoke.
func (w *wire) decodeError(e *contract.Error) *Error {
	original := w.errors[e.Ref]
	if original == nil {
		return runnerError(e)
	}
	fault := new(*original)
	fault.Trace = cmp.Or(e.Trace, fault.Trace)
	if fault.needless { // the runner cancelled that request itself, so its caller may go on
		fault.fatal = false
		fault.needless = false
	}
	return fault
}
