package toolhome

import (
	"io"
	"os"
	"strings"
	"syscall"
)

const maxSettings = 4 << 20

// readFile returns a regular file of at most limit bytes, or nothing. A pipe that an
// agent left in its place must not hold hmz up.
func readFile(path string, limit int64) []byte {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		return nil
	}
	content, err := io.ReadAll(io.LimitReader(file, limit))
	if err != nil {
		return nil
	}
	return content
}

// valueOf returns the value on the last line that sets key, in INI, TOML, YAML, JSON or XML.
// The key of an XML element starts with "<". Sections and nesting are not told apart.
func valueOf(text, key string) (value string) {
	if key == "" || !strings.Contains(text, key) {
		return ""
	}
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		rest, found := strings.CutPrefix(strings.TrimLeft(line, " \t\""), key)
		rest = strings.TrimLeft(rest, " \t\"")
		if found && strings.IndexAny(rest, "=:>") == 0 {
			value = firstValue(strings.TrimSpace(rest[1:]))
		}
	}
	return value
}

// firstValue drops the quotes round a value, and a comment or a closing tag after it.
func firstValue(text string) string {
	for _, quote := range []string{`"`, `'`} {
		if inner, quoted := strings.CutPrefix(text, quote); quoted {
			value, _, _ := strings.Cut(inner, quote)
			return value
		}
	}
	text, _, _ = strings.Cut(text, " #")
	text, _, _ = strings.Cut(text, "</")
	return strings.TrimSpace(text)
}

// javaProperty returns what the last -Dname= among options sets.
func javaProperty(options, name string) (value string) {
	for option := range strings.FieldsSeq(options) {
		if set, found := strings.CutPrefix(option, "-D"+name+"="); found {
			value = set
		}
	}
	return value
}
