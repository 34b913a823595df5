package gateway

import (
	"bytes"
	"encoding/json"
	"io"
	"net/url"
	"slices"
	"strings"
)

// Keys shorter than these lengths are not masked. They are placeholders such as
// "ollama" or "lm-studio", and masking those would spoil the code that a model writes.
const (
	leastInError  = 8
	leastInAnswer = 12
)

// NamesCredential reports whether a header's name suggests that it carries a credential.
func NamesCredential(header string) bool {
	return slices.ContainsFunc([]string{"auth", "key", "token", "secret", "password", "cookie"}, func(word string) bool {
		return strings.Contains(strings.ToLower(header), word)
	})
}

// secrets returns the credentials of at least this length, in each spelling that a server might echo, longest first.
func (u Upstream) secrets(least int) (spellings [][]byte) {
	values := []string{u.Key}
	for name, value := range u.Headers {
		if NamesCredential(name) {
			values = append(values, strings.TrimPrefix(value, "Bearer "))
		}
	}
	for _, swap := range u.Swaps {
		values = append(values, strings.TrimPrefix(swap.Key, "Bearer "))
	}
	for _, value := range values {
		if len(value) < least {
			continue
		}
		quoted, _ := json.Marshal(value) // a string cannot fail
		inJSON := string(quoted[1 : len(quoted)-1])
		for _, spelling := range slices.Compact([]string{value, inJSON, strings.ReplaceAll(inJSON, "/", `\/`), url.QueryEscape(value)}) {
			spellings = append(spellings, []byte(spelling))
		}
	}
	slices.SortFunc(spellings, func(a, b []byte) int { return len(b) - len(a) })
	return spellings
}

func (u Upstream) mask(text string) string {
	return string(overwrite([]byte(text), u.secrets(leastInError)))
}

// overwrite writes asterisks over each secret, in place.
func overwrite(data []byte, secrets [][]byte) []byte {
	for _, secret := range secrets {
		for rest := data; ; {
			at := bytes.Index(rest, secret)
			if at < 0 {
				break
			}
			copy(rest[at:], bytes.Repeat([]byte("*"), len(secret)))
			rest = rest[at+len(secret):]
		}
	}
	return data
}

// A maskWriter masks secrets in a stream. It holds back only a tail that could be the
// start of a secret, so the blank line that ends an event is never delayed.
type maskWriter struct {
	to      io.Writer
	secrets [][]byte
	held    []byte
}

func (m *maskWriter) write(piece []byte) {
	data := overwrite(append(m.held, piece...), m.secrets)
	doubtful := 0
	for _, secret := range m.secrets {
		for n := min(len(secret)-1, len(data)); n > doubtful; n-- {
			if bytes.HasSuffix(data, secret[:n]) {
				doubtful = n
			}
		}
	}
	_, _ = m.to.Write(data[:len(data)-doubtful])
	m.held = data[:copy(data, data[len(data)-doubtful:])]
}

func (m *maskWriter) finish() { _, _ = m.to.Write(m.held) }
