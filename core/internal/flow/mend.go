package flow

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// A Recall returns the value that a use of a param had in an earlier run, or nil
// if the use gets the present value.
type Recall func(Use) json.RawMessage

// A Use is one reading of a param of the run.
type Use struct {
	Param string
	// At is how far the reading branch has come. It is the same in every replay.
	At string
	// Next is the ID of the step that the branch will make next.
	Next  string
	Where string
	// Fixed says that the param is declared with fixed = True.
	Fixed bool

	frame *frame
}

// IsLast reports whether the flow's source shows that it never reads the param again.
func (u Use) IsLast() bool {
	if u.frame.depth > 0 {
		return false // its caller may call it again
	}
	f := u.frame.flow
	once := f.attributesReadOnce()
	last := ""
	for _, dot := range f.module.attributes() {
		if dot.Name.Name != u.Param {
			continue
		}
		if !slices.Contains(once, dot) {
			return false
		}
		last = dot.Dot.String()
	}
	return last == u.Where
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

// Mended compares two sets of params, as they were typed. For each param whose
// value differs, it returns the value before. It leaves out a private folder, and
// a param whose text before is no longer valid.
func (f *Flow) Mended(before, now map[string]string) map[string]json.RawMessage {
	mended := map[string]json.RawMessage{}
	before = f.Decimal(before)
	for _, p := range f.Params {
		was, errBefore := p.bind(f.Name, before)
		is, errNow := p.bind(f.Name, now)
		if errBefore == nil && errNow == nil && p.Type != TypePrivate && !bytes.Equal(paramJSON(was), paramJSON(is)) {
			mended[p.Name] = paramJSON(was)
		}
	}
	return mended
}

func paramJSON(value any) json.RawMessage {
	encoded, _ := json.Marshal(value) // a bound value is plain data
	return encoded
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
	p := r.frame.flow.param(name)
	b := r.scheduler.running
	encoded, err := r.value(b, p)
	if err != nil {
		return nil, err
	}
	key := [2]string{name, string(encoded)}
	if r.values[key] == nil {
		r.values[key], err = p.decode(b.thread, encoded)
	}
	return r.values[key], err
}

func (r *paramReader) value(b *branch, p *Param) (json.RawMessage, error) {
	if !r.frame.follows(p.Name) {
		return paramJSON(r.frame.params[p.Name]), nil
	}
	use := Use{Param: p.Name, At: b.progress(), Next: b.nextStep(), Where: call{thread: b.thread}.where(), Fixed: p.Fixed, frame: r.frame}
	value := b.recall(use)
	if value == nil {
		present := b.params[p.Name]
		if err := p.check(present); err != nil { // a called flow may have narrower bounds
			return nil, fmt.Errorf("param %s: %w", p.Name, err)
		}
		value = paramJSON(present)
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
		own, theirs := b.frame.flow.param(entry.name), callee.flow.param(entry.name)
		if own == nil || theirs == nil || own.Type != theirs.Type || read.at != b.progress() {
			continue
		}
		if bytes.Equal(read.value, paramJSON(callee.params[entry.name])) {
			names = append(names, entry.name)
		}
	}
	return names
}

// param returns nil for a name that the flow does not declare.
func (f *Flow) param(name string) *Param {
	i := slices.IndexFunc(f.Params, func(p Param) bool { return p.Name == name })
	if i < 0 {
		return nil
	}
	return &f.Params[i]
}
