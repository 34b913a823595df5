package event

import (
	"bytes"
	"strings"
	"testing"
	"unicode/utf8"
)

// partsWriter keeps each write apart.
type partsWriter [][]byte

func (w *partsWriter) Write(data []byte) (int, error) {
	*w = append(*w, bytes.Clone(data))
	return len(data), nil
}

func TestALongTextIsWrittenInPartsOfWholeCharacters(t *testing.T) {
	for pad := range utf8.UTFMax {
		text := strings.Repeat("\"", pad) + strings.Repeat("😀", longText)
		var parts partsWriter
		if err := NewEncoder(&parts, "run", Full).Write([]Event{{Kind: Text, Text: text}}); err != nil {
			t.Fatal(err)
		}
		for _, part := range parts {
			if len(part) > 2*longText || !utf8.Valid(part) {
				t.Errorf("a part of %d bytes is too long, or has half a character", len(part))
			}
		}
		if back, err := Decode(bytes.Join(parts, nil)); err != nil || back.Text != text {
			t.Errorf("with %d bytes before it, the text came back changed, or %v", pad, err)
		}
	}
}
