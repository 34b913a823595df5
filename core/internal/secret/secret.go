// Package secret keeps the keys that hmz knows of out of what it records and shows.
package secret

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
)

const (
	// A value shorter than this is more likely a word than a key, and masking
	// it would spoil the text around it.
	minCredential = 8
	minOther      = 16
)

// A Masker writes asterisks over secret values. It keeps every length and
// offset, and keeps JSON valid. The zero Masker masks nothing.
type Masker struct{ values []string }

// FromEnviron returns a masker for the variables that are named like secrets.
// credentials are the names that a CLI of the run is known to sign in with.
func FromEnviron(environ, credentials []string) Masker {
	var values []string
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		least := minOther
		if slices.Contains(credentials, name) {
			least = minCredential
		}
		if value = strings.TrimSpace(value); namedLikeSecret(name) && len(value) >= least && !strings.HasPrefix(value, "/") {
			values = append(values, value)
		}
	}
	return Masker{}.With(values...)
}

// With returns a masker that also masks these secrets.
func (m Masker) With(secrets ...string) Masker {
	values := slices.DeleteFunc(slices.Concat(m.values, secrets), func(value string) bool { return len(value) < minCredential })
	// Longest first, or masking a key would leave the rest of one that holds it.
	slices.SortFunc(values, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) })
	return Masker{slices.Compact(values)}
}

// ByLine returns a masker for text that marks each line, as a patch does: it also
// masks the long lines of a secret that has several. It may not keep JSON valid.
func (m Masker) ByLine() Masker {
	var lines []string
	for _, value := range m.values {
		for line := range strings.Lines(value) {
			// PEM's own marks stay, since an export knows other keys by them.
			if line = strings.TrimSpace(line); len(line) >= minOther && !strings.HasPrefix(line, "-----") {
				lines = append(lines, line)
			}
		}
	}
	return m.With(lines...)
}

// Values returns the secrets, longest first.
func (m Masker) Values() []string { return slices.Clone(m.values) }

func namedLikeSecret(name string) bool {
	return slices.ContainsFunc([]string{"KEY", "TOKEN", "SECRET", "PASSWORD", "HEADERS", "AUTH_CONTENT"}, func(suffix string) bool {
		return strings.HasSuffix(strings.ToUpper(name), suffix)
	})
}

// Text returns text, masked.
func (m Masker) Text(text string) string {
	for _, value := range m.values {
		if strings.Contains(text, value) {
			text = strings.ReplaceAll(text, value, strings.Repeat("*", len(value)))
		}
	}
	return text
}

// Bytes returns data, masked. It does not change data.
func (m Masker) Bytes(data []byte) []byte {
	for _, value := range m.values {
		if bytes.Contains(data, []byte(value)) {
			data = bytes.ReplaceAll(data, []byte(value), bytes.Repeat([]byte("*"), len(value)))
		}
	}
	return data
}
