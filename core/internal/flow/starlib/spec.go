package starlib

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.starlark.net/starlark"
)

// maxWidth bounds a width and a precision.
const maxWidth = 1_000_000

var errTooWide = errors.New("a width or a precision may be 1000000 at most")

// A width unpacks a number of characters.
type width int

func (w *width) Unpack(v starlark.Value) error {
	if err := starlark.AsInt(v, (*int)(w)); err != nil {
		return err
	}
	if *w > maxWidth || *w < -maxWidth {
		return errTooWide
	}
	return nil
}

// A character unpacks a string of one character.
type character string

func (c *character) Unpack(v starlark.Value) error {
	text, _ := starlark.AsString(v)
	if utf8.RuneCountInString(text) != 1 {
		return fmt.Errorf("got %.40s, want one character", v)
	}
	*c = character(text)
	return nil
}

// A spec says how to show one value. Both kinds of format are read into it, and it does what Python does.
type spec struct {
	fill      string // "" is a space
	align     byte   // one of <>^=, or 0 for the default of the value's type
	sign      string // what goes before a number that is not negative
	alternate bool   // the # flag
	width     int
	separator string // goes between groups of digits
	precision int    // -1 if there is none
	digits    int    // an integer has at least so many
	verb      byte   // 0 if there is none
}

// missing returns how many characters a text lacks to fill the width.
func (s spec) missing(text string) int { return max(0, s.width-utf8.RuneCountInString(text)) }

func (s spec) surround(text string, before, after int) string {
	fill := cmp.Or(s.fill, " ")
	return strings.Repeat(fill, before) + text + strings.Repeat(fill, after)
}

// pad fills sign+body out to the width.
func (s spec) pad(sign, body string, usualAlign byte) string {
	missing := s.missing(sign + body)
	switch cmp.Or(s.align, usualAlign) {
	case '<':
		return s.surround(sign+body, 0, missing)
	case '^':
		return s.surround(sign+body, missing/2, missing-missing/2)
	case '=':
		return sign + s.surround(body, missing, 0)
	}
	return s.surround(sign+body, missing, 0)
}

func (s spec) text(text string) string {
	if s.precision >= 0 {
		text = fmt.Sprintf("%.*s", s.precision, text)
	}
	return s.pad("", text, '<')
}

// show returns a value as the spec has it.
func (s spec) show(v starlark.Value) (string, error) {
	whole, isInt := v.(starlark.Int)
	fraction, isNumber := starlark.AsFloat(v)
	switch {
	case s.verb == 's' || s.verb == 0 && !isNumber:
		return s.text(str(v)), nil
	case s.verb == 0 && isInt && s.precision < 0:
		return s.integer(whole), nil
	case s.verb == 'c':
		return s.codePoint(v)
	case strings.IndexByte("bdoxX", s.verb) >= 0:
		if !isInt {
			return "", fmt.Errorf("the format %c wants an int, not %s", s.verb, v.Type())
		}
		return s.integer(whole), nil
	case !isNumber:
		return "", fmt.Errorf("the format %c wants a number, not %s", s.verb, v.Type())
	}
	return s.float(fraction), nil
}

func (s spec) codePoint(v starlark.Value) (string, error) {
	if code, err := starlark.AsInt32(v); err == nil && code >= 0 && code <= unicode.MaxRune {
		return s.pad("", string(rune(code)), '>'), nil
	}
	var one character
	if one.Unpack(v) != nil {
		return "", fmt.Errorf("the format c wants a code point or one character, not %.40s", v)
	}
	return s.pad("", string(one), '>'), nil
}

func (s spec) integer(n starlark.Int) string {
	base, group := 10, 3
	switch s.verb {
	case 'b':
		base, group = 2, 4
	case 'o':
		base, group = 8, 4
	case 'x', 'X':
		base, group = 16, 4
	}
	digits, negative := strings.CutPrefix(n.BigInt().Text(base), "-")
	sign := s.signOf(negative)
	if s.alternate && base != 10 {
		sign += "0" + string(s.verb)
	}
	if s.verb == 'X' {
		digits = strings.ToUpper(digits)
	}
	return s.number(sign, digits, "", group)
}

func (s spec) signOf(negative bool) string {
	if negative {
		return "-"
	}
	return s.sign
}

// number groups the digits before the point, and pads the whole. Zeros that pad a number are grouped too.
func (s spec) number(sign, digits, rest string, group int) string {
	least := s.digits
	if s.separator != "" && s.fill == "0" && s.align == '=' && digits != "" {
		room := s.width - len(sign) - len(rest)
		least = room - (room-1)/(group+1)
	}
	digits = strings.Repeat("0", max(0, least-len(digits))) + digits
	var grouped strings.Builder
	for i := range len(digits) {
		if i > 0 && (len(digits)-i)%group == 0 {
			grouped.WriteString(s.separator)
		}
		grouped.WriteByte(digits[i])
	}
	return s.pad(sign, grouped.String()+rest, '>')
}

func (s spec) float(x float64) string {
	sign := s.signOf(math.Signbit(x) && !math.IsNaN(x))
	unit := ""
	if s.verb == '%' {
		x *= 100
		unit = "%"
	}
	text := s.magnitude(math.Abs(x))
	if s.verb >= 'A' && s.verb <= 'Z' {
		text = strings.ToUpper(text)
	}
	rest := strings.TrimLeft(text, "0123456789")
	return s.number(sign, text[:len(text)-len(rest)], rest+unit, 3)
}

// magnitude returns a number that is not negative, in lower case.
func (s spec) magnitude(x float64) string {
	switch {
	case math.IsNaN(x):
		return "nan"
	case math.IsInf(x, 0):
		return "inf"
	}
	precision := s.precision
	if precision < 0 && s.verb != 0 {
		precision = 6
	}
	var text string
	switch s.verb {
	case 'f', 'F', '%':
		text = strconv.FormatFloat(x, 'f', precision, 64)
	case 'e', 'E':
		text = strconv.FormatFloat(x, 'e', precision, 64)
	default:
		text = s.general(x, precision)
	}
	mantissa, exponent := cutExponent(text)
	switch {
	case strings.Contains(mantissa, "."):
	case s.verb == 0 && exponent == "":
		mantissa += ".0"
	case s.alternate:
		mantissa += "."
	}
	return mantissa + exponent
}

// general shows so many significant digits, or with -1 as many as it takes. Only a very large or small number gets an exponent.
func (s spec) general(x float64, significant int) string {
	if significant < 0 {
		if x != 0 && (x < 1e-4 || x >= 1e16) {
			return strconv.FormatFloat(x, 'e', -1, 64)
		}
		return strconv.FormatFloat(x, 'f', -1, 64)
	}
	significant = max(significant, 1)
	text := strconv.FormatFloat(x, 'e', significant-1, 64)
	_, exponent := cutExponent(text)
	power, _ := strconv.Atoi(exponent[1:]) // FormatFloat has just written it
	tooLarge := significant
	if s.verb == 0 {
		tooLarge-- // one digit is kept for after the point
	}
	if power >= -4 && power < tooLarge {
		text = strconv.FormatFloat(x, 'f', significant-1-power, 64)
	}
	mantissa, exponent := cutExponent(text)
	if !s.alternate && strings.Contains(mantissa, ".") {
		mantissa = strings.TrimSuffix(strings.TrimRight(mantissa, "0"), ".")
	}
	return mantissa + exponent
}

func cutExponent(text string) (mantissa, exponent string) {
	if at := strings.IndexByte(text, 'e'); at >= 0 {
		return text[:at], text[at:]
	}
	return text, ""
}
