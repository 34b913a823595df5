package starlib

import (
	"cmp"
	"fmt"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
	"go.starlark.net/syntax"

	"hmz.local/core/internal/config/suggest"
)

// Check returns the mistakes in a compiled file that are sure to fail once their line runs: a format or a pattern
// that is written out and is wrong, and a name that one of the modules among builtins lacks.
func Check(file *syntax.File, builtins starlark.StringDict) (faults []error) {
	c := checker{builtins: builtins, constants: constantsOf(file)}
	syntax.Walk(file, func(node syntax.Node) bool {
		var at syntax.Position
		var err error
		switch n := node.(type) {
		case *syntax.BinaryExpr:
			at, err = n.OpPos, c.percent(n)
		case *syntax.CallExpr:
			at, err = n.Lparen, cmp.Or(c.format(n), c.pattern(n))
		case *syntax.DotExpr:
			at, err = n.Dot, c.member(n)
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", at, err))
		}
		return true
	})
	return faults
}

type checker struct {
	builtins  starlark.StringDict
	constants map[*syntax.Ident]*syntax.Literal // by the first binding of a name; nil if it is not constant
}

// constantsOf finds the variables that are set only once, and then to a literal.
func constantsOf(file *syntax.File) map[*syntax.Ident]*syntax.Literal {
	constants := map[*syntax.Ident]*syntax.Literal{}
	varies := func(target syntax.Node) {
		syntax.Walk(target, func(node syntax.Node) bool {
			if name, ok := node.(*syntax.Ident); ok {
				constants[bindingOf(name).First] = nil
			}
			return true
		})
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.AssignStmt:
			name, _ := n.LHS.(*syntax.Ident)
			literal, _ := unwrapped(n.RHS).(*syntax.Literal)
			varies(n.LHS)
			if name != nil && n.Op == syntax.EQ && bindingOf(name).First == name {
				constants[name] = literal
			}
		case *syntax.ForStmt:
			varies(n.Vars)
		case *syntax.DefStmt:
			varies(n.Name)
		}
		return true
	})
	return constants
}

// bindingOf returns an empty binding for a name that is no variable, such as an attribute's.
func bindingOf(name *syntax.Ident) *resolve.Binding {
	if binding, ok := name.Binding.(*resolve.Binding); ok {
		return binding
	}
	return new(resolve.Binding)
}

func unwrapped(e syntax.Expr) syntax.Expr {
	for {
		parens, ok := e.(*syntax.ParenExpr)
		if !ok {
			return e
		}
		e = parens.X
	}
}

// value returns what an expression gives, as far as the source shows it.
func (c checker) value(e syntax.Expr) starlark.Value {
	switch e := unwrapped(e).(type) {
	case *syntax.Ident:
		if literal := c.constants[bindingOf(e).First]; literal != nil {
			return c.value(literal)
		}
	case *syntax.TupleExpr:
		items := make(starlark.Tuple, len(e.List))
		for i, item := range e.List {
			items[i] = c.value(item)
		}
		return items
	case *syntax.Literal:
		switch value := e.Value.(type) {
		case int64:
			return starlark.MakeInt64(value)
		case float64:
			return starlark.Float(value)
		case string:
			if e.Token == syntax.STRING {
				return starlark.String(value)
			}
		}
	}
	return unknown{}
}

func (c checker) percent(e *syntax.BinaryExpr) error {
	if e.Op != syntax.PERCENT {
		return nil
	}
	format, ok := c.value(e.X).(starlark.String)
	if !ok {
		return nil
	}
	return new(formatter).percent(string(format), c.value(e.Y))
}

func (c checker) format(e *syntax.CallExpr) error {
	method, ok := e.Fn.(*syntax.DotExpr)
	if !ok || method.Name.Name != "format" {
		return nil
	}
	format, ok := c.value(method.X).(starlark.String)
	if !ok {
		return nil
	}
	return new(formatter).braces(string(format), c.arguments(e))
}

func (c checker) arguments(e *syntax.CallExpr) *arguments {
	args := new(arguments)
	for _, arg := range e.Args {
		if spread, ok := arg.(*syntax.UnaryExpr); ok && (spread.Op == syntax.STAR || spread.Op == syntax.STARSTAR) {
			args.open = true
			continue
		}
		if pair, ok := arg.(*syntax.BinaryExpr); ok && pair.Op == syntax.EQ {
			name, _ := pair.X.(*syntax.Ident) // the parser allows nothing else there
			args.named = append(args.named, starlark.Tuple{starlark.String(name.Name), c.value(pair.Y)})
			continue
		}
		args.positional = append(args.positional, c.value(arg))
	}
	return args
}

// module returns the built-in module that is before the dot, or nil.
func (c checker) module(e *syntax.DotExpr) *starlarkstruct.Module {
	name, ok := e.X.(*syntax.Ident)
	if !ok || bindingOf(name).Scope != resolve.Predeclared {
		return nil
	}
	module, _ := c.builtins[name.Name].(*starlarkstruct.Module)
	return module
}

func (c checker) pattern(e *syntax.CallExpr) error {
	function, ok := e.Fn.(*syntax.DotExpr)
	if !ok || len(e.Args) == 0 || function.Name.Name == "escape" {
		return nil
	}
	if module := c.module(function); module == nil || module.Name != "re" {
		return nil
	}
	text, ok := c.value(e.Args[0]).(starlark.String)
	if !ok {
		return nil
	}
	_, err := parsePattern(string(text), 0)
	return err
}

func (c checker) member(e *syntax.DotExpr) error {
	module := c.module(e)
	if module == nil || module.Members.Has(e.Name.Name) {
		return nil
	}
	advice := cmp.Or(memberAdvice(module.Name, e.Name.Name), suggest.Hint(e.Name.Name, module.Members.Keys()))
	return fmt.Errorf("%s has no .%s; %s", module.Name, e.Name.Name, advice)
}
