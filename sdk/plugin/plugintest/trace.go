package plugintest

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf8"

	"hmz.local/sdk/plugin"
)

// Outline returns a line for each span, by whose it is and then by its start. Times
// are milliseconds since the first start, and tokens are input+cached>output.
func Outline(spans []plugin.Span) string {
	if len(spans) == 0 {
		return ""
	}
	first := slices.MinFunc(spans, func(a, b plugin.Span) int { return a.Start.Compare(b.Start) }).Start
	var outline strings.Builder
	for _, span := range slices.SortedStableFunc(slices.Values(spans), func(a, b plugin.Span) int {
		return cmp.Or(cmp.Compare(a.Whose, b.Whose), a.Start.Compare(b.Start), b.End.Compare(a.End))
	}) {
		words := []string{
			fmt.Sprintf("%d-%d", span.Start.Sub(first).Milliseconds(), span.End.Sub(first).Milliseconds()),
			span.Whose, string(span.Kind), span.Name, span.Text,
		}
		if u := span.Usage; u != nil {
			words = append(words, fmt.Sprintf("%d+%d>%d", u.Input, u.CacheRead+u.CacheWrite, u.Output))
		}
		if span.Failed {
			words = append(words, "FAILED")
		}
		outline.WriteString(strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ") + "\n")
	}
	return outline.String()
}

// WantTrace fails t unless the conversation id has that [Outline], and so many lines are skipped.
func WantTrace(t testing.TB, tracer plugin.Tracer, home fs.FS, id, outline string, skipped int) {
	t.Helper()
	var spans []plugin.Span
	count, err := tracer.Run(home, id, func(span plugin.Span) { spans = append(spans, span) })
	if got := Outline(spans); err != nil || count != skipped || strings.TrimSpace(got) != strings.TrimSpace(outline) {
		t.Errorf("error %v, %d lines skipped, and:\n%s\nwant %d skipped, and:\n%s", err, count, got, skipped, outline)
	}
}

// FuzzTracer gives the tracer damaged versions of the log name in home, for the conversation id. Whatever the log holds, the
// tracer must give sound spans and no error.
func FuzzTracer(f *testing.F, tracer plugin.Tracer, home fs.FS, id, name string) {
	log, err := fs.ReadFile(home, name)
	if err != nil {
		f.Fatal(err)
	}
	for cut := len(log); cut > 0; cut -= len(log)/8 + 1 {
		f.Add(log[:cut])
		f.Add(log[cut:])
	}
	f.Add(bytes.ReplaceAll(log, []byte(`echo`), bytes.Repeat([]byte("語\xff"), plugin.MaxSpanText)))
	f.Add(slices.Concat([]byte("null\n[1]\n{}\n\"\"\n{\"type\":7}\n\x00\n"), log))
	f.Fuzz(func(t *testing.T, log []byte) {
		_, err := tracer.Run(fstest.MapFS{name: {Data: log}}, id, func(span plugin.Span) {
			if span.Start.Unix() <= 0 || span.End.Before(span.Start) ||
				max(len(span.Name), len(span.Text)) > plugin.MaxSpanText || !utf8.ValidString(span.Text) {
				t.Errorf("unsound span %+v", span)
			}
		})
		if err != nil {
			t.Error(err)
		}
	})
}
