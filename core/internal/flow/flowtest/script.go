package flowtest

import (
	"errors"
	"fmt"
	"time"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/failure"
)

// A reply is what an agent, a command or a person does when asked once.
type reply struct {
	text, stderr string
	status       int
	kind         failure.Kind // if it fails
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
	if err == nil {
		r.calls, err = readCalls(thread, calls)
	}
	if err != nil {
		return nil, err
	}
	if said != nil {
		if r.text, err = text(thread, said); err != nil {
			return nil, err
		}
	}
	if takes != nil {
		if r.takes, err = budget.ParseDuration(budget.Decimal(plain(takes))); err != nil {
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
func (r *reply) act(in *place) error {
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

// next returns nil if the script has nothing more to say.
func (s *script) next(thread *starlark.Thread, request starlark.Value) (_ *reply, err error) {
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
