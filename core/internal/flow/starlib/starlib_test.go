package starlib

import (
	"errors"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.starlark.net/lib/json"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

func free(*starlark.Thread, uint64) error { return nil }

// texts returns seeded random texts that are made of some pieces.
func texts(count int, pieces ...string) []string {
	random := rand.New(rand.NewPCG(1, 2))
	all := make([]string, count)
	for i := range all {
		for range random.IntN(7) {
			all[i] += pieces[random.IntN(len(pieces))]
		}
	}
	return all
}

// A format with one width in it is filled in by this package alone. Its other fields must come out as Starlark has them.
func FuzzFormatsAgreeWithStarlark(f *testing.F) {
	for _, format := range texts(400, "%", "%s", "%d", "%g", "%r", "{}", "{0}", "{a}", "{", "}", "{!r}", ":", "5", ".", "*", "(", "é") {
		f.Add(format)
	}
	f.Fuzz(func(t *testing.T, format string) {
		for count := range 3 {
			args := starlark.Tuple{starlark.Float(2), starlark.String("a")}[:count]
			named := []starlark.Tuple{{starlark.String("a"), starlark.Float(1e6)}}
			var percent, braces formatter
			err := percent.percent(format, args)
			want, refused := starlark.Binary(syntax.PERCENT, starlark.String(format), args)
			if refused == nil && (err != nil || percent.out.String() != str(want)) {
				t.Errorf("%q %% %v: got %q, %v; want %v", format, args, percent.out.String(), err, want)
			}
			err = braces.braces(format, &arguments{positional: args, named: named})
			method, _ := starlark.String(format).Attr("format")
			want, refused = starlark.Call(new(starlark.Thread), method, args, named)
			if refused == nil && (err != nil || braces.out.String() != str(want)) {
				t.Errorf("%q.format%v: got %q, %v; want %v", format, args, braces.out.String(), err, want)
			}
		}
	})
}

// A search goes on in the middle of the text, where it must still know what came before.
func FuzzSearchesAgreeWithGo(f *testing.F) {
	subjects := texts(300, "a", "b", " ", "\n", "é", "\xff")
	for i, pattern := range texts(300, "a", "b+", ".", "|", `\b`, "^", "(?m)", "(a)", "[^a]", "é", `\s`) {
		f.Add(pattern, subjects[i])
	}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		p, err := compile(pattern, 0)
		plain, refused := regexp.Compile(pattern)
		if err != nil || refused != nil || strings.Contains(pattern, "$") {
			return
		}
		var got, want [][2]int
		s := &search{call: call{meter: free}, program: p, text: text}
		err = s.each(0, func(m *match) error {
			span := m.spans[0]
			if touches := len(got) > 0 && got[len(got)-1][1] == span[1]; !touches { // Go leaves out an empty match there, and Python does not
				got = append(got, span)
			}
			return nil
		})
		for _, span := range plain.FindAllStringIndex(text, -1) {
			want = append(want, [2]int(span))
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%q in %q: got %v, %v; want %v", pattern, text, got, err, want)
		}
		_, _ = parseTemplate(text, p.names)
	})
}

func FuzzYAMLKeepsEveryString(f *testing.F) {
	for _, text := range texts(400, "a", " ", "\n", "\t", ":", "#", "-", "1", "null", "<<", "\"", "é", "\r", "\u2028", "\x00", "*", "[") {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		run := func(fn function, arg starlark.Value) (starlark.Value, error) {
			return fn(call{meter: free, args: starlark.Tuple{arg}})
		}
		_, _ = run(decodeYAML, starlark.String(text))
		value := new(starlark.Dict)
		_ = value.SetKey(starlark.String(text), starlark.NewList([]starlark.Value{starlark.String(text)}))
		encoded, err := run(encodeYAML, value)
		if err != nil {
			return
		}
		decoded, err := run(decodeYAML, encoded)
		if err != nil || decoded.String() != value.String() {
			t.Errorf("%v became %v, and then %v, %v", value, encoded, decoded, err)
		}
	})
}

func TestAdviceOnNumbersAndSets(t *testing.T) {
	for source, want := range map[string]string{"x = 0 < n < 3": "0 < n and n < 3", "x = {1, 2}": "set([1, 2])", "x = 1_000": "Write 1000"} {
		_, err := new(syntax.FileOptions).Parse("a.star", source, 0)
		if fault, _ := errors.AsType[syntax.Error](err); !strings.Contains(ExplainSyntax(fault, []byte(source)).Msg, want) {
			t.Errorf("%s: %v gets no advice with %q", source, err, want)
		}
	}
}

func TestAMissingMemberHasItsLine(t *testing.T) {
	builtins := starlark.StringDict{"json": json.Module}
	file, _, err := starlark.SourceProgramOptions(new(syntax.FileOptions), "a.star", "\njson.dumps(1)", builtins.Has)
	if err != nil {
		t.Fatal(err)
	}
	if got := errors.Join(Check(file, builtins)...); got == nil || !strings.HasPrefix(got.Error(), "a.star:2:") {
		t.Errorf("got %v", got)
	}
}

func FuzzAdviceTakesAnySource(f *testing.F) {
	for _, source := range texts(20, "f", `"`, `"""`, "'", "\n", "#", "\\", "for", " ", "**") {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		_, err := new(syntax.FileOptions).Parse("a.star", source, 0)
		if fault, ok := err.(syntax.Error); ok && ExplainSyntax(fault, []byte(source)).Pos != fault.Pos { //nolint:errorlint // it is not wrapped
			t.Errorf("the error of %q has moved", source)
		}
	})
}
