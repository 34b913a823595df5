package starlib

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"
)

func reFlags() starlark.StringDict {
	return starlark.StringDict{
		"I": starlark.MakeInt(ignoreCase), "IGNORECASE": starlark.MakeInt(ignoreCase),
		"M": starlark.MakeInt(multiline), "MULTILINE": starlark.MakeInt(multiline),
		"S": starlark.MakeInt(dotAll), "DOTALL": starlark.MakeInt(dotAll),
	}
}

// searchFunctions take a pattern first. Each is also a method of a compiled pattern.
func searchFunctions() map[string]function {
	return map[string]function{
		"search": findOne(anywhere), "match": findOne(atStart), "fullmatch": findOne(whole),
		"findall": findAll((*match).found), "finditer": findAll(func(m *match) starlark.Value { return m }),
		"sub": substitute, "split": split,
	}
}

func reFunctions() map[string]function {
	functions := searchFunctions()
	functions["compile"] = compilePattern
	functions["escape"] = escape
	return functions
}

// A pattern is what re.compile returns.
type pattern struct {
	programKey
	meter   Meter
	program *program
}

func (p *pattern) String() string {
	return fmt.Sprintf("re.compile(%s)", starlark.String(p.pattern))
}
func (*pattern) Type() string            { return "re.Pattern" }
func (*pattern) Freeze()                 {}
func (*pattern) Truth() starlark.Bool    { return true }
func (p *pattern) Hash() (uint32, error) { return starlark.String(p.pattern).Hash() }

func (*pattern) AttrNames() []string {
	return append(slices.Sorted(maps.Keys(searchFunctions())), "pattern")
}

func (p *pattern) Attr(name string) (starlark.Value, error) {
	if name == "pattern" {
		return starlark.String(p.pattern), nil
	}
	fn := searchFunctions()[name]
	if fn == nil {
		return nil, nil
	}
	return p.meter.builtin(name, func(c call) (starlark.Value, error) {
		c.args = append(starlark.Tuple{p}, c.args...)
		return fn(c)
	}), nil
}

// patternOf returns the pattern that a string or a compiled pattern stands for.
func patternOf(c call, given starlark.Value, flags int) (*pattern, error) {
	switch given := given.(type) {
	case *pattern:
		if flags != 0 {
			return nil, c.errorf("the pattern is compiled already; give the flags to re.compile")
		}
		return given, nil
	case starlark.String:
		program, err := compile(string(given), flags)
		if err != nil {
			return nil, errors.Join(c.spend(maxInstructions), c.errorf("%w", err))
		}
		return &pattern{programKey{string(given), flags}, c.meter, program}, c.spend(len(given) + program.size)
	}
	return nil, c.errorf("the pattern is %s, want a string", given.Type())
}

// compilePattern is compile(pattern, flags = 0).
func compilePattern(c call) (starlark.Value, error) {
	var given starlark.Value
	var flags int
	if err := c.unpack("pattern", &given, "flags?", &flags); err != nil {
		return nil, err
	}
	p, err := patternOf(c, given, flags)
	if err != nil {
		return nil, err
	}
	return p, nil
}

// escape(text) returns a pattern that matches just that text.
func escape(c call) (starlark.Value, error) {
	var text string
	err := c.unpack("text", &text)
	return starlark.String(strings.ReplaceAll(regexp.QuoteMeta(text), "-", `\-`)), err
}

// newSearch reads the arguments (pattern, before..., string, after..., flags = 0).
func newSearch(c call, before []any, after ...any) (*search, error) {
	var given starlark.Value
	var flags int
	s := &search{call: c}
	if err := c.unpack(slices.Concat([]any{"pattern", &given}, before, []any{"string", &s.text}, after, []any{"flags?", &flags})...); err != nil {
		return nil, err
	}
	p, err := patternOf(c, given, flags)
	if err != nil {
		return nil, err
	}
	s.program = p.program
	return s, nil
}

func findOne(how anchoring) function {
	return func(c call) (starlark.Value, error) {
		s, err := newSearch(c, nil)
		if err != nil {
			return nil, err
		}
		m, err := s.find(how, 0)
		if m == nil {
			return starlark.None, err
		}
		return m, nil
	}
}

func findAll(item func(*match) starlark.Value) function {
	return func(c call) (starlark.Value, error) {
		s, err := newSearch(c, nil)
		if err != nil {
			return nil, err
		}
		var items []starlark.Value
		err = s.each(0, func(m *match) error {
			items = append(items, item(m))
			return nil
		})
		return starlark.NewList(items), err
	}
}

// split is split(pattern, string, maxsplit = 0, flags = 0). The list has the pattern's groups too.
func split(c call) (starlark.Value, error) {
	var limit int
	s, err := newSearch(c, nil, "maxsplit?", &limit)
	if err != nil {
		return nil, err
	}
	var parts []starlark.Value
	done := 0
	err = s.each(limit, func(m *match) error {
		parts = append(parts, starlark.String(s.text[done:m.spans[0][0]]))
		parts = append(parts, m.groups(starlark.None)...)
		done = m.spans[0][1]
		return nil
	})
	return starlark.NewList(append(parts, starlark.String(s.text[done:]))), err
}

// substitute is sub(pattern, repl, string, count = 0, flags = 0).
func substitute(c call) (starlark.Value, error) {
	var with starlark.Value
	var limit int
	s, err := newSearch(c, []any{"repl", &with}, "count?", &limit)
	if err != nil {
		return nil, err
	}
	var out textBuilder
	replace, err := replacer(s, with, &out)
	if err != nil {
		return nil, err
	}
	done := 0
	err = s.each(limit, func(m *match) error {
		if err := out.add(s.text[done:m.spans[0][0]]); err != nil {
			return err
		}
		done = m.spans[0][1]
		return replace(m)
	})
	if err == nil {
		err = out.add(s.text[done:])
	}
	return starlark.String(out.String()), err
}

// replacer returns a function that writes what stands in for a match. with is a function of the match, or a template.
func replacer(s *search, with starlark.Value, out *textBuilder) (func(*match) error, error) {
	if _, ok := with.(starlark.Callable); ok {
		return func(m *match) error {
			result, err := starlark.Call(s.thread, with, starlark.Tuple{m}, nil)
			if err != nil {
				return err
			}
			text, ok := starlark.AsString(result)
			if !ok {
				return s.errorf("repl returned %s, want a string", result.Type())
			}
			return out.add(text)
		}, nil
	}
	template, ok := starlark.AsString(with)
	if !ok {
		return nil, s.errorf("repl is %s, want a string or a function", with.Type())
	}
	pieces, err := parseTemplate(template, s.program.names)
	if err != nil {
		return nil, s.errorf("%w", err)
	}
	return func(m *match) error {
		for _, p := range pieces {
			text := p.text
			if p.group >= 0 {
				text = str(m.group(p.group, starlark.String("")))
			}
			if err := out.add(text); err != nil {
				return err
			}
		}
		return s.spend(len(pieces))
	}, nil
}

// A piece of a template is a group, or plain text if group is -1.
type piece struct {
	text  string
	group int
}

// parseTemplate reads a replacement, in which \1 and \g<name> stand for groups.
func parseTemplate(template string, names []string) (pieces []piece, err error) {
	const escapes, meanings = `\abfnrtv`, "\\\a\b\f\n\r\t\v"
	for {
		literal, rest, found := strings.Cut(template, `\`)
		pieces = append(pieces, piece{literal, -1})
		if !found {
			return pieces, nil
		}
		c := &cursor{rest}
		var reference string
		if escaped := c.take(escapes); escaped != 0 {
			at := strings.IndexByte(escapes, escaped)
			pieces = append(pieces, piece{meanings[at : at+1], -1})
			template = c.rest
			continue
		}
		inner, isNamed := strings.CutPrefix(rest, "g<")
		switch {
		case isNamed:
			reference, template, _ = strings.Cut(inner, ">")
		case c.take("123456789") != 0:
			c.take("0123456789")
			reference, template = rest[:len(rest)-len(c.rest)], c.rest
		default:
			return nil, fmt.Errorf(`repl has the unknown escape \%.1s; write \\ for a backslash, or give a function`, rest)
		}
		var key starlark.Value = starlark.String(reference)
		if number, err := strconv.Atoi(reference); err == nil {
			key = starlark.MakeInt(number)
		}
		group, err := groupNumber(key, names)
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, piece{group: group})
	}
}
