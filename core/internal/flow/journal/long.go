package journal

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"reflect"
	"unicode/utf8"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/heap"
)

// On its way into a line and back to the flow, a result is copied about eight times. So while a live step is recorded, a short
// token stands for each very long text in its result. The text joins the line last, and the file is the same as without this.

// longTexts are the texts that have been set aside, by their tokens.
type longTexts map[string]string

// marshalResult encodes a result, with tokens for its long texts.
func marshalResult(result any) (json.RawMessage, longTexts, error) {
	var long longTexts
	for _, field := range textFields(result) {
		// Only valid UTF-8 is sure to come back from JSON as it is.
		if text := field.String(); len(text) >= heap.Large && utf8.ValidString(text) {
			if long == nil {
				long = longTexts{}
			}
			token := rand.Text()
			long[token] = text
			field.SetString(token)
		}
	}
	defer long.restore(result)
	encoded, err := json.Marshal(result)
	return encoded, long, err
}

// textFields returns the text that result points to, or the texts of such a struct.
func textFields(result any) (fields []reflect.Value) {
	add := func(value reflect.Value) {
		if value.CanSet() && (value.Type() == reflect.TypeFor[string]() || value.Type() == reflect.TypeFor[effect.Bytes]()) {
			fields = append(fields, value)
		}
	}
	whole := reflect.ValueOf(result).Elem()
	add(whole)
	if whole.Kind() == reflect.Struct {
		for _, field := range whole.Fields() {
			add(field)
		}
	}
	return fields
}

// restore puts the texts back in a result that has their tokens.
func (long longTexts) restore(result any) {
	if len(long) == 0 {
		return
	}
	for _, field := range textFields(result) {
		if text, isToken := long[field.String()]; isToken {
			field.SetString(text)
		}
	}
}

// expand returns a line with the texts in place of their tokens. It allocates once, with room for a seal and a checksum.
func (long longTexts) expand(line []byte) []byte {
	if len(long) == 0 {
		return line
	}
	size := 0
	long.writeLine(line, func(part []byte) { size += len(part) })
	heap.MakeRoom(size)
	whole := make([]byte, 0, size+size/8)
	long.writeLine(line, func(part []byte) { whole = append(whole, part...) })
	return whole
}

func (long longTexts) writeLine(line []byte, write func([]byte)) {
	for token, text := range long {
		if before, after, found := bytes.Cut(line, []byte(token)); found {
			long.writeLine(before, write)
			writeEscaped(text, write)
			long.writeLine(after, write)
			return
		}
	}
	write(line)
}

// writeEscaped writes the inside of a JSON string, a part at a time.
func writeEscaped(text string, write func([]byte)) {
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	for text != "" {
		var part string
		part, text = heap.Cut(text, 64<<10)
		quoted.Reset()
		_ = encoder.Encode(part) // a string cannot fail
		write(quoted.Bytes()[1 : quoted.Len()-len("\"\n")])
	}
}
