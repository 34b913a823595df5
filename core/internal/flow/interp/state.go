package interp

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strconv"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/failure"
)

// The sizes of the largest key and value in a flow's state, in bytes.
const (
	maxStateKey   = 1 << 10
	maxStateValue = 16 << 20
)

// A stateOwner names one call of a flow so that a resumed run, which replays no step, finds it again.
type stateOwner struct {
	name  string         // "" for the run's own flow
	calls map[string]int // how many calls it has made, by their digest
}

// claimState names f's state after its caller and its arguments. Equal calls are told apart by their order.
func (f *frame) claimState(caller *frame) {
	agents := map[string]string{}
	for name, a := range f.agents {
		agents[name] = a.role
	}
	envs := map[string]string{"": f.workspace.env().place()}
	for name, env := range f.envs {
		envs[name] = env.env().place()
	}
	arguments, _ := json.Marshal([]any{caller.state.name, f.flow.Ref, f.task, agents, envs, f.params}) // all are plain data
	sum := sha256.Sum256(arguments)
	digest := hex.EncodeToString(sum[:12])
	if caller.state.calls == nil {
		caller.state.calls = map[string]int{}
	}
	caller.state.calls[digest]++
	f.state.name = digest + "/" + strconv.Itoa(caller.state.calls[digest])
}

// stateObject returns a runner's ctx.state, which is None unless the flow keeps state.
func (f *frame) stateObject() starlark.Value {
	if !f.flow.KeepsState {
		return starlark.None
	}
	return newObject("state", starlark.StringDict{
		"load":   builtin("load", f.state.load),
		"set":    builtin("set", f.state.set),
		"delete": builtin("delete", f.state.delete),
	})
}

func (o *stateOwner) load(c invocation) (starlark.Value, error) {
	load := &effect.LoadState{Owner: o.name}
	if err := c.request(load); err != nil {
		return nil, err
	}
	return fromGo(c.thread, load.Result)
}

func (o *stateOwner) set(c invocation) (_ starlark.Value, err error) {
	set := &effect.SetState{Owner: o.name}
	var value starlark.Value
	if err := c.unpack("key", &set.Key, "value", &value); err != nil {
		return nil, err
	}
	set.Value, err = toJSON(c.thread, value)
	switch {
	case err != nil:
		return nil, c.errorf("%w", err)
	case len(set.Key) > maxStateKey:
		return nil, raise(failure.Limit, "a key of the state has %d bytes and the limit is 1 KiB; use a shorter one", len(set.Key))
	case len(set.Value) > maxStateValue:
		return nil, raise(failure.Limit, "the state's %q has %d bytes and the limit is 16 MiB; write it to a file and save its path", set.Key, len(set.Value))
	}
	return starlark.None, perform(c, set)
}

func (o *stateOwner) delete(c invocation) (starlark.Value, error) {
	set := &effect.SetState{Owner: o.name}
	return starlark.None, c.request(set, "key", &set.Key)
}
