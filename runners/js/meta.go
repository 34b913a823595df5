package main

import (
	"fmt"
	"strings"

	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/file"
	"github.com/dop251/goja/token"
)

// A meta is what a script says about itself.
type meta struct {
	name, description, whenToUse string
	phases                       []string
}

// readMeta reads the statement `const meta = {…}` from the syntax tree.
func readMeta(source *file.File, statement ast.Statement) (meta, error) {
	errorAt := func(node ast.Node, problem string) error {
		return fmt.Errorf("%s:%d: %s", source.Name(), source.Position(int(node.Idx0())-source.Base()).Line, problem)
	}
	declaration, ok := statement.(*ast.LexicalDeclaration)
	if !ok || len(declaration.List) != 1 || declaration.List[0].Initializer == nil {
		return meta{}, errorAt(statement, "the first statement must declare meta, and nothing else")
	}
	value, computed := literal(declaration.List[0].Initializer)
	if computed != nil {
		return meta{}, errorAt(computed, "meta may hold only literals: no names, calls, spreads or ${}")
	}
	fields, _ := value.(map[string]any)
	m := meta{name: textOf(fields, "name"), description: textOf(fields, "description"), whenToUse: textOf(fields, "whenToUse")}
	if m.name == "" || m.description == "" {
		return meta{}, errorAt(statement, "meta needs a name and a description, both strings")
	}
	phases, _ := fields["phases"].([]any)
	for _, phase := range phases {
		entry, _ := phase.(map[string]any)
		title := textOf(entry, "title")
		if detail := textOf(entry, "detail"); detail != "" {
			title += ": " + detail
		}
		if title != "" {
			m.phases = append(m.phases, title)
		}
	}
	return m, nil
}

func textOf(fields map[string]any, key string) string {
	text, _ := fields[key].(string)
	return strings.TrimSpace(text)
}

// literal returns the value of an expression, or the first part of it that is no literal.
// Only strings, lists and objects have a value, since meta has no use for the rest.
func literal(expression ast.Expression) (value any, computed ast.Node) {
	switch e := expression.(type) {
	case nil, *ast.NumberLiteral, *ast.BooleanLiteral, *ast.NullLiteral:
		return nil, nil
	case *ast.StringLiteral:
		return e.Value.String(), nil
	case *ast.TemplateLiteral:
		if e.Tag == nil && len(e.Expressions) == 0 {
			return e.Elements[0].Parsed.String(), nil
		}
	case *ast.UnaryExpression:
		if _, isNumber := e.Operand.(*ast.NumberLiteral); isNumber && e.Operator == token.MINUS {
			return nil, nil
		}
	case *ast.BinaryExpression:
		left, _ := literal(e.Left)
		right, _ := literal(e.Right)
		start, leftIsText := left.(string)
		end, rightIsText := right.(string)
		if e.Operator == token.PLUS && leftIsText && rightIsText {
			return start + end, nil
		}
	case *ast.ArrayLiteral:
		items := make([]any, len(e.Value))
		for i, item := range e.Value {
			if items[i], computed = literal(item); computed != nil {
				return nil, computed
			}
		}
		return items, nil
	case *ast.ObjectLiteral:
		return objectLiteral(e)
	}
	return nil, expression
}

func objectLiteral(object *ast.ObjectLiteral) (value any, computed ast.Node) {
	fields := map[string]any{}
	for _, property := range object.Value {
		keyed, ok := property.(*ast.PropertyKeyed)
		if !ok || keyed.Computed || keyed.Kind != ast.PropertyKindValue {
			return nil, property
		}
		key, _ := literal(keyed.Key)
		name, _ := key.(string)
		if fields[name], computed = literal(keyed.Value); computed != nil {
			return nil, computed
		}
	}
	return fields, nil
}
