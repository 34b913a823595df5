package interp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
)

// isLastRead reports whether the flow's source shows that its reading of a param at that position is the last.
func (f *frame) isLastRead(param, where string) bool {
	if f.depth > 0 {
		return false // the caller may call this flow again
	}
	once := f.flow.attributesReadOnce()
	last := ""
	for _, dot := range f.flow.module.attributes() {
		if dot.Name.Name != param {
			continue
		}
		if !slices.Contains(once, dot) {
			return false
		}
		last = dot.Dot.String()
	}
	return last == where
}

// attributesReadOnce returns each x.name in the flow's function that is in no loop
// and in no inner function.
func (f *Flow) attributesReadOnce() (dots []*syntax.DotExpr) {
	var visit func(syntax.Node) bool
	visit = func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.DotExpr:
			dots = append(dots, n)
		case *syntax.ForStmt:
			syntax.Walk(n.X, visit)
			return false
		case *syntax.Comprehension:
			syntax.Walk(n.Clauses[0].(*syntax.ForClause).X, visit)
			return false
		case *syntax.WhileStmt, *syntax.LambdaExpr, *syntax.DefStmt:
			return false
		}
		return true
	}
	for _, statement := range f.module.file.Stmts {
		def, ok := statement.(*syntax.DefStmt)
		if ok && def.Def.String() == f.function.Position().String() {
			for _, inner := range def.Body {
				syntax.Walk(inner, visit)
			}
		}
	}
	return dots
}

// A paramReader is behind ctx.params in a resumed run.
type paramReader struct {
	scheduler *scheduler
	frame     *frame
	values    map[[2]string]starlark.Value // by name and JSON, so that a list stays one list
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
	use := effect.ParamRead{Param: p.Name, At: b.progress(), Next: b.nextStep(), Where: call{thread: b.thread}.where(), Fixed: p.Fixed}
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

// follows reports whether a param of the frame is the run's own param of that name.
func (f *frame) follows(name string) bool { return f.depth == 0 || slices.Contains(f.passedOn, name) }

// paramsPassedOn names the params that b has just read and gives to callee as
// they are, as in params = {"check": ctx.params.check}.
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
