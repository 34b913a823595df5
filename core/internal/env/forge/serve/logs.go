package serve

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"hmz.local/core/internal/env/forge"
)

// logLimit is how many bytes of a log's end are kept.
const logLimit = 64 << 10

// endOf reads a log, and returns its last lines.
func endOf(log io.Reader) (string, error) {
	var kept bytes.Buffer
	isCut := false
	for {
		_, err := io.CopyN(&kept, log, logLimit)
		if extra := kept.Len() - logLimit; extra > 0 {
			kept.Next(extra)
			isCut = true
		}
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return "", err
		}
	}
	text := kept.String()
	if _, whole, _ := strings.Cut(text, "\n"); isCut && whole != "" {
		text = whole
	}
	return strings.ToValidUTF8(strings.TrimPrefix(text, "\ufeff"), "\ufffd"), nil
}

// describeCheck stands in for a log that the server does not have.
func describeCheck(check forge.Check, more ...string) (string, error) {
	var lines []string
	for _, line := range append([]string{check.Name + ": " + check.State, check.Summary, check.URL}, more...) {
		if line != "" {
			lines = append(lines, line+"\n")
		}
	}
	return endOf(strings.NewReader(strings.Join(lines, "")))
}
