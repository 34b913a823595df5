// Package textfile reads files that people edit, however their editor saved
// them.
package textfile

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"hmz.local/sdk/plugin/failure"
)

// Read is [ReadFrom] on the file at path. The error for a missing file wraps
// [io/fs.ErrNotExist].
func Read(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadFrom(file, path, limit)
}

// ReadFrom returns r's text with LF line ends. A byte order mark selects UTF-8
// or UTF-16 and is dropped. More than limit bytes of input is a
// [failure.Limit] error that calls r by name.
func ReadFrom(r io.Reader, name string, limit int64) ([]byte, error) {
	raw, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", name, err)
	}
	if int64(len(raw)) > limit {
		return nil, failure.New(failure.Limit, "%s is over the limit of %s; make it smaller", name, size(limit))
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", name, err)
	}
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), nil
}

func size(n int64) string {
	if n > 0 && n%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", n>>20)
	}
	return fmt.Sprintf("%d bytes", n)
}
