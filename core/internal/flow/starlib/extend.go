package starlib

import (
	"errors"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// No source can spell these names, so no flow can shadow them.
const (
	formatsName = "%formats"
	operandName = "%operand"
	methodsName = "%methods"
)

// Extend changes a parsed file so that its strings have this package's % and methods. Starlark has no hook for
// either. Call restore once the file is compiled, to have the tree as it was written again.
//
// x.format becomes methods(x).format. x % y becomes formats[x] % y, since an index costs a number far less than a call would.
// x %= y becomes x ^= operand(y). No built-in type knows ^ with such an operand, so Starlark leaves the operation to the operand.
func Extend(file *syntax.File) (restore func()) {
	var undo []func()
	put := func(slot *syntax.Expr, with syntax.Expr) {
		written := *slot
		*slot = with
		undo = append(undo, func() { *slot = written })
	}
	wrap := func(slot *syntax.Expr, wrapper string, at syntax.Position) {
		put(slot, &syntax.CallExpr{Fn: &syntax.Ident{NamePos: at, Name: wrapper}, Lparen: at, Args: []syntax.Expr{*slot}, Rparen: at})
	}
	replace := func(slot *syntax.Token, with syntax.Token) {
		written := *slot
		*slot = with
		undo = append(undo, func() { *slot = written })
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.BinaryExpr:
			if n.Op == syntax.PERCENT && !needsNoHelp(n.X, hasPercentSpec) {
				put(&n.X, &syntax.IndexExpr{X: &syntax.Ident{NamePos: n.OpPos, Name: formatsName}, Lbrack: n.OpPos, Y: n.X, Rbrack: n.OpPos})
			}
		case *syntax.AssignStmt:
			if n.Op == syntax.PERCENT_EQ {
				replace(&n.Op, syntax.CIRCUMFLEX_EQ)
				wrap(&n.RHS, operandName, n.OpPos)
			}
		case *syntax.DotExpr:
			if slices.Contains(stringMethods(), n.Name.Name) && (n.Name.Name != "format" || !needsNoHelp(n.X, hasBraceSpec)) {
				wrap(&n.X, methodsName, n.Dot)
			}
		}
		return true
	})
	return func() {
		for _, step := range undo {
			step()
		}
	}
}

// needsNoHelp reports whether the source shows that e is a number, or a format that Starlark can fill in by itself. Those
// are left as they are, since the detour takes time.
func needsNoHelp(e syntax.Expr, hasSpec func(format string) bool) bool {
	switch e := unwrapped(e).(type) {
	case *syntax.Literal:
		text, _ := e.Value.(string)
		return !hasSpec(text)
	case *syntax.BinaryExpr:
		return slices.Contains([]syntax.Token{syntax.MINUS, syntax.SLASH, syntax.SLASHSLASH, syntax.GTGT}, e.Op)
	}
	return false
}

// hasPercentSpec reports whether a format may have a flag, a width or a precision.
func hasPercentSpec(format string) bool {
	return slices.ContainsFunc(strings.Split(format, "%")[1:], func(rest string) bool { return strings.IndexAny(rest, "(-+ #.*0123456789") == 0 })
}

func hasBraceSpec(format string) bool { return strings.Contains(format, ":") }

// formats maps a string to its [template], and any other value to itself.
type formats struct{ starlark.NoneType }

func (formats) Get(left starlark.Value) (starlark.Value, bool, error) {
	if _, isString := left.(starlark.String); isString {
		return template{left}, true, nil
	}
	return left, true, nil
}

// A template is a string on the left side of a %. A flow never gets hold of one.
type template struct{ starlark.Value }

func (t template) Binary(_ syntax.Token, right starlark.Value, _ starlark.Side) (starlark.Value, error) {
	return percent(t.Value, right)
}

// An operand is the right side of a %=. A flow never gets hold of one.
type operand struct{ starlark.Value }

func wrapOperand(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
	return operand{args[0]}, nil
}

func (o operand) Binary(_ syntax.Token, left starlark.Value, _ starlark.Side) (starlark.Value, error) {
	return percent(left, o.Value)
}

// percent computes left % right. Whatever Starlark's own % can do is left to it, so that such text never changes.
func percent(left, right starlark.Value) (starlark.Value, error) {
	result, err := starlark.Binary(syntax.PERCENT, left, right)
	format, isString := left.(starlark.String)
	if err == nil || !isString {
		return result, err
	}
	var f formatter
	return f.result(f.percent(string(format), right), err)
}

// A receiver is a string whose method is about to be looked up. A flow never gets hold of one.
type receiver struct {
	starlark.Value
	text starlark.String
}

func wrapReceiver(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
	if text, isString := args[0].(starlark.String); isString {
		return receiver{text, text}, nil
	}
	return args[0], nil
}

func stringMethods() []string { return []string{"center", "format", "ljust", "rjust", "zfill"} }

func (receiver) AttrNames() []string { return stringMethods() }

func (r receiver) Attr(name string) (starlark.Value, error) {
	method := r.pad
	switch name {
	case "format":
		method = r.format
	case "zfill":
		method = r.zfill
	}
	return starlark.NewBuiltin(name, method).BindReceiver(r.text), nil
}

// format is like [percent]: it asks Starlark's own method first.
func (r receiver) format(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	method, _ := r.text.Attr("format")
	native, ok := method.(*starlark.Builtin)
	if !ok {
		return nil, errors.New("format: strings have no such method")
	}
	result, err := native.CallInternal(thread, args, kwargs)
	if err == nil {
		return result, nil
	}
	var f formatter
	return f.result(f.braces(string(r.text), &arguments{positional: args, named: kwargs}), err)
}

// pad is ljust, rjust and center(width, fill = " ").
func (r receiver) pad(_ *starlark.Thread, self *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var size width
	fill := character(" ")
	if err := starlark.UnpackArgs(self.Name(), args, kwargs, "width", &size, "fill?", &fill); err != nil {
		return nil, err
	}
	s := spec{fill: string(fill), width: int(size)}
	missing := s.missing(string(r.text))
	before := 0
	switch self.Name() {
	case "rjust":
		before = missing
	case "center":
		before = missing/2 + missing&s.width&1 // as in Python, an odd width puts the odd one on the left
	}
	return starlark.String(s.surround(string(r.text), before, missing-before)), nil
}

// zfill(width) puts zeros after the sign, if there is one.
func (r receiver) zfill(_ *starlark.Thread, self *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var size width
	if err := starlark.UnpackArgs(self.Name(), args, kwargs, "width", &size); err != nil {
		return nil, err
	}
	sign, rest := "", string(r.text)
	if rest != "" && (rest[0] == '+' || rest[0] == '-') {
		sign, rest = rest[:1], rest[1:]
	}
	return starlark.String(spec{fill: "0", align: '=', width: int(size)}.pad(sign, rest, 0)), nil
}
