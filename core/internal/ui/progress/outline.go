package progress

import (
	"encoding/json"
	"fmt"
	"strings"
)

// maxDepth is how deeply a value may be nested, and still be easier to read as an outline.
const maxDepth = 12

// longestOutlined is more than a person would read. An outline takes many times its text in memory.
const longestOutlined = 1 << 20

// Outline rewrites a JSON object or list for a person, with a line for each field or element, and leaves nothing
// out. It returns any other text, and a very long one, as it is. The result has yet to be cleaned.
func Outline(text string) string {
	trimmed := strings.TrimSpace(text)
	if len(text) > longestOutlined || !strings.HasPrefix(trimmed, "{") && !strings.HasPrefix(trimmed, "[") || !json.Valid([]byte(trimmed)) {
		return text
	}
	decoder := json.NewDecoder(strings.NewReader(trimmed))
	decoder.UseNumber()
	outline, nested, err := outlineNext(decoder, 0)
	if err != nil || !nested {
		return text
	}
	return outline
}

// outlineNext reads one value. nested says that it is an object or a list with something in it.
func outlineNext(decoder *json.Decoder, depth int) (text string, nested bool, err error) {
	token, err := decoder.Token()
	if err != nil {
		return "", false, err
	}
	opening, opens := token.(json.Delim)
	switch {
	case token == nil:
		return "none", false, nil
	case !opens:
		return strings.TrimRight(fmt.Sprint(token), "\n"), false, nil
	case depth == maxDepth:
		return "", false, fmt.Errorf("nested more than %d deep", maxDepth)
	}
	var entries []string
	for decoder.More() {
		entry, err := outlineEntry(decoder, opening == '{', depth+1)
		if err != nil {
			return "", false, err
		}
		entries = append(entries, entry)
	}
	_, err = decoder.Token()
	if len(entries) == 0 {
		return "none", false, err
	}
	return strings.Join(entries, "\n"), true, err
}

// outlineEntry reads a field of an object, or an element of a list.
func outlineEntry(decoder *json.Decoder, isField bool, depth int) (string, error) {
	var key json.Token
	if isField {
		key, _ = decoder.Token() // the JSON is valid
	}
	text, nested, err := outlineNext(decoder, depth)
	indented := strings.ReplaceAll(text, "\n", "\n  ")
	switch {
	case !isField:
		return "- " + indented, err
	case nested || indented != text:
		return fmt.Sprintf("%s:\n  %s", key, indented), err
	}
	return strings.TrimSuffix(fmt.Sprintf("%s: %s", key, text), " "), err
}
