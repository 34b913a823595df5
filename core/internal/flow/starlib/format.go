package starlib

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// A formatter fills in one format, for % or for .format.
type formatter struct {
	out      textBuilder
	extended bool // it has met a flag, a width or a precision, which Starlark itself lacks
}

// result returns the text. If the format fails before anything new in it, the error is Starlark's own, as it always was.
func (f *formatter) result(err, starlarks error) (starlark.Value, error) {
	switch {
	case err == nil:
		return starlark.String(f.out.String()), nil
	case f.extended:
		return nil, err
	}
	return nil, starlarks
}

// An unknown stands for a value that [Check] cannot see. It fits every format.
type unknown struct{ starlark.NoneType }

func (f *formatter) show(s spec, v starlark.Value) error {
	if _, ok := v.(unknown); ok {
		return nil
	}
	text, err := s.show(v)
	if err != nil {
		return err
	}
	return f.out.add(text)
}

// A cursor is what is left of a text that is being read.
type cursor struct{ rest string }

// take consumes the next byte and returns it, if it is one of those. Otherwise it returns 0.
func (c *cursor) take(those string) byte {
	if c.rest == "" || strings.IndexByte(those, c.rest[0]) < 0 {
		return 0
	}
	next := c.rest[0]
	c.rest = c.rest[1:]
	return next
}

// count consumes the digits of a width or a precision.
func (c *cursor) count() (n int, found bool, err error) {
	rest := strings.TrimLeft(c.rest, "0123456789")
	digits := c.rest[:len(c.rest)-len(rest)]
	c.rest = rest
	if digits == "" {
		return 0, false, nil
	}
	n, err = strconv.Atoi(digits)
	if err != nil || n > maxWidth {
		return 0, true, errTooWide
	}
	return n, true, nil
}

// The arguments of a format, and how many of them it has used.
type arguments struct {
	positional starlark.Tuple
	named      []starlark.Tuple
	open       bool // there may be more, which Check cannot see
	used       int
	numbered   bool // a field such as {0} has been filled
}

func (a *arguments) at(index int) (starlark.Value, error) {
	switch {
	case index < len(a.positional):
		return a.positional[index], nil
	case a.open:
		return unknown{}, nil
	}
	return nil, fmt.Errorf("the format wants more values than the %d that it is given", len(a.positional))
}

func (a *arguments) next() (starlark.Value, error) {
	a.used++
	return a.at(a.used - 1)
}

// percent fills in format % right.
func (f *formatter) percent(format string, right starlark.Value) error {
	args := &arguments{positional: starlark.Tuple{right}}
	switch right := right.(type) {
	case starlark.Tuple:
		args.positional = right
	case unknown:
		args.open = true
	}
	for {
		literal, rest, found := strings.Cut(format, "%")
		if err := f.out.add(literal); err != nil {
			return err
		}
		if !found {
			break
		}
		c := &cursor{rest}
		if err := f.conversion(c, args, right); err != nil {
			return err
		}
		format = c.rest
	}
	if _, isMapping := right.(starlark.Mapping); !isMapping && !args.open && args.used < len(args.positional) {
		return fmt.Errorf("the format uses %d of the %d values that it is given", args.used, len(args.positional))
	}
	return nil
}

// conversion reads and fills in what follows one %.
func (f *formatter) conversion(c *cursor, args *arguments, right starlark.Value) error {
	if c.take("%") != 0 {
		return f.out.add("%")
	}
	value, err := keyed(c, right)
	if err != nil {
		return err
	}
	before := c.rest
	s, err := percentSpec(c, args)
	plain := c.rest == before
	f.extended = f.extended || !plain
	if err != nil {
		return err
	}
	verb := c.take("srcdioxXeEfFgG")
	if verb == 0 {
		return fmt.Errorf("%q is no format; end it with one of s r c d i o x X e E f F g G, or write %%%% for a percent sign",
			"%"+before[:len(before)-len(c.rest)]+fmt.Sprintf("%.1s", c.rest))
	}
	if value == nil {
		if value, err = args.next(); err != nil {
			return err
		}
	}
	if _, ok := value.(unknown); ok {
		return nil
	}
	if plain {
		text, err := starlark.Binary(syntax.PERCENT, starlark.String("%"+string(verb)), starlark.Tuple{value})
		if err != nil {
			return err
		}
		return f.out.add(str(text))
	}
	return f.show(s.forPercent(verb, value))
}

// keyed reads (name), and returns its value. It returns nil if there is no name.
func keyed(c *cursor, right starlark.Value) (starlark.Value, error) {
	if c.take("(") == 0 {
		return nil, nil
	}
	key, rest, closed := strings.Cut(c.rest, ")")
	if !closed {
		return nil, errors.New("the format has a %( with no )")
	}
	c.rest = rest
	switch right := right.(type) {
	case unknown:
		return right, nil
	case starlark.Mapping:
		if value, found, _ := right.Get(starlark.String(key)); found {
			return value, nil
		}
	}
	return nil, fmt.Errorf("the format wants a dict with the key %q", key)
}

// percentSpec reads the flags, the width and the precision.
func percentSpec(c *cursor, args *arguments) (s spec, err error) {
	flags := c.rest
	c.rest = strings.TrimLeft(flags, "-+ #0")
	flags = flags[:len(flags)-len(c.rest)]
	s = spec{align: '>', precision: -1, alternate: strings.Contains(flags, "#")}
	if s.width, err = percentCount(c, args); err != nil {
		return s, err
	}
	switch {
	case s.width < 0 || strings.Contains(flags, "-"):
		s.align = '<'
		s.width = max(s.width, -s.width)
	case strings.Contains(flags, "0"):
		s.align = '='
		s.fill = "0"
	}
	switch {
	case strings.Contains(flags, "+"):
		s.sign = "+"
	case strings.Contains(flags, " "):
		s.sign = " "
	}
	if c.take(".") != 0 {
		s.precision, err = percentCount(c, args)
		s.precision = max(s.precision, 0)
	}
	return s, err
}

// percentCount reads a number, or takes it from the arguments if the format has a star.
func percentCount(c *cursor, args *arguments) (int, error) {
	if c.take("*") == 0 {
		n, _, err := c.count()
		return n, err
	}
	value, err := args.next()
	if _, ok := value.(unknown); ok || err != nil {
		return 0, err
	}
	var n width
	if err := n.Unpack(value); err != nil {
		return 0, fmt.Errorf("for the * in the format: %w", err)
	}
	return int(n), nil
}

// forPercent returns the spec and the value that stand for a conversion of %.
func (s spec) forPercent(verb byte, value starlark.Value) (spec, starlark.Value) {
	s.verb = verb
	switch verb {
	case 'r':
		s.verb = 's'
		value = starlark.String(value.String())
	case 'i':
		s.verb = 'd'
	}
	switch s.verb {
	case 's', 'c':
		if s.align == '=' { // only a number is padded with zeros
			s.align = '>'
			s.fill = ""
		}
	case 'd', 'o', 'x', 'X':
		s.digits = s.precision
		if whole, err := starlark.NumberToInt(value); err == nil {
			value = whole
		}
	}
	return s, value
}

// braces fills in format.format(args).
func (f *formatter) braces(format string, args *arguments) error {
	for {
		at := strings.IndexAny(format, "{}")
		if at < 0 {
			return f.out.add(format)
		}
		err := f.out.add(format[:at])
		if err != nil {
			return err
		}
		format = format[at:]
		end := 1
		switch {
		case strings.HasPrefix(format, "{{") || strings.HasPrefix(format, "}}"):
			err = f.out.add(format[:1])
		case format[0] == '}':
			return errors.New("the format has a single }; write }} for a brace")
		default:
			end = closingBrace(format)
			if end < 0 {
				return errors.New("the format has a { with no }; write {{ for a brace")
			}
			err = f.field(format[1:end], args)
		}
		if err != nil {
			return err
		}
		format = format[end+1:]
	}
}

// closingBrace returns the index of the } that closes the { which text starts with, or -1.
func closingBrace(text string) int {
	depth := 0
	for i := range len(text) {
		switch text[i] {
		case '{':
			depth++
		case '}':
			depth--
		}
		if depth == 0 {
			return i
		}
	}
	return -1
}

// field fills in name!conversion:spec.
func (f *formatter) field(field string, args *arguments) error {
	head, written, _ := strings.Cut(field, ":")
	name, conversion, converts := strings.Cut(head, "!")
	value, err := args.field(name)
	if err != nil {
		return err
	}
	if converts && conversion != "s" && conversion != "r" {
		return fmt.Errorf("{%.40s} has the conversion !%.10s; use !s or !r", field, conversion)
	}
	f.extended = f.extended || written != ""
	switch {
	case conversion == "r":
		value = starlark.String(value.String())
	case conversion == "s" || written == "":
		value = starlark.String(str(value))
	}
	written, known, err := args.nested(written)
	if err != nil || !known {
		return err
	}
	s, err := braceSpec(written, value)
	if err == nil {
		err = f.show(s, value)
	}
	if err != nil {
		return fmt.Errorf("in {%.40s}: %w", field, err)
	}
	return nil
}

// field returns the argument that a field names: the next, one by its number, or one by its keyword.
func (a *arguments) field(name string) (starlark.Value, error) {
	index, err := strconv.ParseUint(name, 10, 31)
	a.numbered = a.numbered || err == nil
	switch {
	case a.numbered && name == "" || err == nil && a.used > 0:
		return nil, errors.New("the format has both {} and numbered fields; number all of them, or none")
	case name == "":
		return a.next()
	case err == nil:
		return a.at(int(index))
	}
	for _, pair := range a.named {
		if str(pair[0]) == name {
			return pair[1], nil
		}
	}
	switch {
	case a.open:
		return unknown{}, nil
	case strings.ContainsAny(name, ".["):
		return nil, fmt.Errorf("{%.40s} cannot look into a value; pass that part as an argument", name)
	}
	return nil, fmt.Errorf("the format has the field {%.40s}, but no argument has that name; write {{ and }} for braces", name)
}

// nested fills in the fields inside a spec, as in {:{width}}. known is false if Check cannot see one of their values.
func (a *arguments) nested(written string) (filled string, known bool, err error) {
	known = true
	var out textBuilder
	for {
		literal, rest, found := strings.Cut(written, "{")
		if err := out.add(literal); err != nil || !found {
			return out.String(), known, err
		}
		name, rest, _ := strings.Cut(rest, "}")
		value, err := a.field(name)
		if err == nil {
			err = out.add(str(value))
		}
		if err != nil {
			return "", false, err
		}
		_, isUnknown := value.(unknown)
		known = known && !isUnknown
		written = rest
	}
}

// braceSpec reads [[fill]align][sign][#][0][width][,][.precision][type].
func braceSpec(written string, value starlark.Value) (s spec, err error) {
	const aligns = "<>^="
	c := &cursor{written}
	if _, size := utf8.DecodeRuneInString(written); size < len(written) && strings.IndexByte(aligns, written[size]) >= 0 {
		s.fill = written[:size]
		c.rest = written[size:]
	}
	s.align = c.take(aligns)
	if sign := c.take("+- "); sign == '+' || sign == ' ' {
		s.sign = string(sign)
	}
	s.alternate = c.take("#") != 0
	if s.fill == "" && c.take("0") != 0 {
		s.fill = "0"
		if _, isNumber := starlark.AsFloat(value); isNumber && s.align == 0 {
			s.align = '='
		}
	}
	if s.width, _, err = c.count(); err != nil {
		return s, err
	}
	if separator := c.take(",_"); separator != 0 {
		s.separator = string(separator)
	}
	s.precision = -1
	complete := true
	if c.take(".") != 0 {
		if s.precision, complete, err = c.count(); err != nil {
			return s, err
		}
	}
	s.verb = c.take("sbcdoxXeEfFgG%")
	switch {
	case c.rest != "" || !complete:
		return s, errors.New("that is no format; write [[fill]align][sign][#][0][width][,][.precision][type], such as >8 or ,.2f")
	case s.precision >= 0 && strings.IndexByte("bcdoxX", s.verb) >= 0:
		return s, fmt.Errorf("the format %c takes no precision; use f", s.verb)
	}
	return s, nil
}
