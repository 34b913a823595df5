package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"

	"hmz.local/core/internal/ui/progress"
)

// Streams are a command's links to whoever started it.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
	Getenv   func(string) string
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// tell writes a clean line for a person.
func (s Streams) tell(format string, args ...any) {
	_, _ = fmt.Fprintln(s.Err, progress.Clean(fmt.Sprintf(format, args...))) // a failure of stderr cannot be reported
}

// print writes a command's result, cleaned.
func (s Streams) print(text string) error {
	_, err := io.WriteString(s.Out, progress.Clean(text))
	return err
}

func (s Streams) printJSON(value any) error {
	encoder := json.NewEncoder(s.jsonOut())
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// jsonOut is stdout, for JSON.
func (s Streams) jsonOut() io.Writer { return guarded(s.Out, escapeControls) }

// guarded returns w, through filter if it is a terminal.
func guarded(w io.Writer, filter func(string) string) io.Writer {
	if !isTerminal(w) {
		return w
	}
	return writerFunc(func(text []byte) (int, error) {
		if _, err := io.WriteString(w, filter(string(text))); err != nil {
			return 0, err
		}
		return len(text), nil
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// escapeControls spells out the characters that JSON allows in a string and a
// terminal obeys. The text's meaning stays the same.
func escapeControls(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// shellWord quotes text, if it must, so that a shell reads it as one word.
func shellWord(text string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("@%+=:,./_-", r)
	}
	if text != "" && !strings.ContainsFunc(text, special) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// each converts a list. It never gives nil, which JSON would spell as null.
func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
