package flowtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	starjson "go.starlark.net/lib/json"
	"go.starlark.net/starlark"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/sdk/plugin/failure"
)

// A reply is what an agent, a command or a person does when asked once.
type reply struct {
	text, stderr string
	status       int
	kind         failure.Kind // if set, the reply is a failure of this kind
	write        entries
	takes        time.Duration
	cost         float64
	tokens       int64
	calls        []effect.Hook
}

const defaultTokens = 100

func (r *reply) String() string        { return fmt.Sprintf("reply(%q)", r.text) }
func (r *reply) Type() string          { return "reply" }
func (r *reply) Freeze()               {}
func (r *reply) Truth() starlark.Bool  { return true }
func (r *reply) Hash() (uint32, error) { return 0, errors.New("unhashable type: reply") }

// newReply is reply(text, status=, stderr=, error=, write=, takes=, cost=, tokens=, calls=).
func newReply(thread *starlark.Thread, self *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var (
		r                 = &reply{tokens: defaultTokens}
		said, takes, cost starlark.Value
		calls             = new(starlark.List)
	)
	if len(args) > 1 {
		return nil, errors.New("reply: give every argument but the text by name")
	}
	err := starlark.UnpackArgs(self.Name(), args, kwargs, "text??", &said, "status?", &r.status, "stderr?", &r.stderr,
		"error?", (*string)(&r.kind), "write?", &r.write, "takes??", &takes, "cost??", &cost, "tokens?", &r.tokens, "calls?", &calls)
	if err != nil {
		return nil, err
	}
	if r.calls, err = readCalls(thread, calls); err != nil {
		return nil, err
	}
	if said != nil {
		if r.text, err = text(thread, said); err != nil {
			return nil, err
		}
	}
	if takes != nil {
		if r.takes, err = budget.ParseDuration(budget.Decimal(interp.Str(takes))); err != nil {
			return nil, fmt.Errorf("reply: takes: %w", err)
		}
	}
	if cost != nil {
		var ok bool
		if r.cost, ok = starlark.AsFloat(cost); !ok {
			return nil, fmt.Errorf("reply: cost: got %s, want a number", cost.Type())
		}
	}
	return r, r.write.checkFiles()
}

// act writes the reply's files, and returns the failure that it stands for, if any.
func (r *reply) act(in *environment) error {
	if err := in.write(r.write); err != nil {
		return err
	}
	switch {
	case r.kind == "":
		return nil
	case r.text == "":
		return failure.New(r.kind, "scripted to fail as %s", r.kind)
	}
	return failure.New(r.kind, "%s", r.text)
}

// A script is a reply, a function from a request to one, or a list of those.
type script struct {
	source starlark.Value
	used   int
	// finite says that a list runs out. Otherwise its last item repeats.
	finite bool
}

// isOver reports whether the script has nothing more to say.
func (s *script) isOver() bool {
	if _, isText := s.source.(starlark.String); isText {
		return false
	}
	list, isList := s.source.(starlark.Indexable)
	return s.source == nil || s.source == starlark.None || isList && (list.Len() == 0 || s.finite && s.used >= list.Len())
}

// next returns the next reply, or nil if the script is nil or has nothing more to say.
func (s *script) next(thread *starlark.Thread, request starlark.Value) (_ *reply, err error) {
	if s == nil {
		return nil, nil
	}
	item := s.source
	if _, isText := item.(starlark.String); !isText {
		if list, ok := item.(starlark.Indexable); ok {
			if list.Len() == 0 || s.finite && s.used >= list.Len() {
				return nil, nil
			}
			item = list.Index(min(s.used, list.Len()-1))
		}
	}
	s.used++
	if _, ok := item.(starlark.Callable); ok {
		if item, err = starlark.Call(thread, item, starlark.Tuple{request}, nil); err != nil {
			return nil, err
		}
	}
	r := &reply{tokens: defaultTokens}
	switch item := item.(type) {
	case nil, starlark.NoneType:
		return nil, nil
	case *reply:
		return item, nil
	case starlark.Int:
		err = starlark.AsInt(item, &r.status)
	default:
		r.text, err = text(thread, item)
	}
	return r, err
}

// readCalls takes dicts such as {"moment": "pre_tool_use", "command": "ls"}.
func readCalls(thread *starlark.Thread, list *starlark.List) (calls []effect.Hook, err error) {
	for item := range list.Elements() {
		encoded, err := text(thread, item)
		call := effect.Hook{Ticket: "a call"}
		if err != nil || json.Unmarshal([]byte(encoded), &call.Fields) != nil || json.Unmarshal(call.Fields["moment"], &call.Moment) != nil {
			return nil, fmt.Errorf(`reply: calls: got %s, want a dict with a "moment" and that moment's fields`, item)
		}
		calls = append(calls, call)
	}
	return calls, nil
}

// entries unpacks a dict whose keys are strings, in order.
type entries []entry

type entry struct {
	name  string
	value starlark.Value
}

func (e *entries) Unpack(v starlark.Value) error {
	dict, ok := v.(*starlark.Dict)
	if !ok {
		return fmt.Errorf("got %s, want dict", v.Type())
	}
	for key, value := range dict.Entries() {
		*e = append(*e, entry{interp.Str(key), value})
	}
	return nil
}

func (e entries) checkFiles() error {
	for _, file := range e {
		if _, ok := file.value.(starlark.String); !ok && file.value != starlark.None {
			return fmt.Errorf("the file %s is %s, want a string, or None to delete it", file.name, file.value.Type())
		}
	}
	return nil
}

// texts returns the values as a user would type them, and leaves out those that are None.
func (e entries) texts(thread *starlark.Thread) (texts map[string]string, err error) {
	texts = map[string]string{}
	for _, entry := range e {
		if entry.value == starlark.None {
			continue
		}
		if texts[entry.name], err = text(thread, entry.value); err != nil {
			return nil, fmt.Errorf("%s: %w", entry.name, err)
		}
	}
	return texts, nil
}

// text returns a string as it is, and any other value as JSON.
func text(thread *starlark.Thread, value starlark.Value) (string, error) {
	if text, ok := starlark.AsString(value); ok {
		return text, nil
	}
	encoded, err := starlark.Call(thread, starjson.Module.Members["encode"], starlark.Tuple{value}, nil)
	text, _ := starlark.AsString(encoded)
	return text, err
}

func stringDict(texts map[string]string) *starlark.Dict {
	dict := starlark.NewDict(len(texts))
	for _, key := range slices.Sorted(maps.Keys(texts)) {
		_ = dict.SetKey(starlark.String(key), starlark.String(texts[key])) // a new dict takes any string
	}
	return dict
}
