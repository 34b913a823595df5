package interp

import (
	"bytes"
	"encoding/json"
	"fmt"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
)

// A paramReader serves ctx.params in a resumed run, where each reading may get an old value or the present one.
type paramReader struct {
	scheduler *scheduler
	frame     *frame
	values    map[[2]string]starlark.Value // by name and JSON, so that two readings of a list give the same mutable list
}

// A reading is a param's value, and how far the branch had come when it read it.
type reading struct {
	at    string
	value json.RawMessage
}

func (r *paramReader) read(name string) (starlark.Value, error) {
	p := r.frame.flow.Param(name)
	b := r.scheduler.running
	encoded, err := r.value(b, p)
	if err != nil {
		return nil, err
	}
	key := [2]string{name, string(encoded)}
	if r.values[key] == nil {
		r.values[key], err = decode(p, b.thread, encoded)
	}
	return r.values[key], err
}

func (r *paramReader) value(b *branch, p *decl.Param) (json.RawMessage, error) {
	if !r.frame.follows(p.Name) {
		return decl.EncodeParam(r.frame.params[p.Name]), nil
	}
	use := effect.ParamRead{Param: p.Name, At: b.progress(), Next: b.nextStep(), Where: invocation{thread: b.thread}.where(), Fixed: p.Fixed}
	use.IsLast = func() bool { return r.frame.isLastRead(use.Param, use.Where) }
	value := b.recall(use)
	if value == nil {
		present := b.params[p.Name]
		if err := p.Check(present); err != nil { // a called flow may have narrower bounds
			return nil, fmt.Errorf("param %s: %w", p.Name, err)
		}
		value = decl.EncodeParam(present)
	}
	if b.readings == nil {
		b.readings = map[string]reading{}
	}
	b.readings[p.Name] = reading{use.At, value}
	return value, nil
}

// paramsPassedOn names the params that b has just read and gives to callee unchanged, as in params = {"check": ctx.params.check}.
// A resume that changes such a param changes it in callee too.
func (b *branch) paramsPassedOn(callee *frame, given dictOf[starlark.Value]) (names []string) {
	for _, entry := range given {
		read := b.readings[entry.name]
		own, theirs := b.frame.flow.Param(entry.name), callee.flow.Param(entry.name)
		if own == nil || theirs == nil || own.Type != theirs.Type || read.at != b.progress() {
			continue
		}
		if bytes.Equal(read.value, decl.EncodeParam(callee.params[entry.name])) {
			names = append(names, entry.name)
		}
	}
	return names
}
