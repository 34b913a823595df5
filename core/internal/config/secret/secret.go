// Package secret keeps the keys that hmz knows of out of what it records and shows.
//
// A flow, its agents and its commands work on unmasked text. A [Masker] covers the secrets in a
// text on its way to a record or a screen. Where a resume needs the original back, a
// [Sealer] keeps what was covered, encrypted.
package secret

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"hmz.local/sdk/plugin/heap"
)

const (
	// A known credential is masked from minCredential bytes, and any other value from
	// minOther. A shorter one is more likely a word, and masking it would spoil the text.
	minCredential = 8
	minOther      = 16
)

// A Masker writes asterisks over secrets, and keeps every length and offset. Its copies
// share what any of them learns, and are safe for concurrent use. The zero Masker masks
// nothing and cannot learn.
type Masker struct{ known *known }

// An entry is one secret. If Before is set, the value is masked only right after that text.
type entry struct{ Before, Value string }

type known struct {
	mu      sync.Mutex // guards entries and met, and is held while index is built
	entries []entry
	met     []string              // the secrets that Bytes has masked, each with its Before
	index   atomic.Pointer[index] // nil until it is needed, and once it is out of date
}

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
		value = strings.TrimSpace(value)
		if namedLikeSecret(name) && len(value) >= least && !strings.HasPrefix(value, "/") {
			values = append(values, value)
		}
	}
	return Masker{}.With(values...)
}

func namedLikeSecret(name string) bool {
	return slices.ContainsFunc([]string{"KEY", "TOKEN", "SECRET", "PASSWORD", "HEADERS", "AUTH_CONTENT"}, func(suffix string) bool {
		return strings.HasSuffix(strings.ToUpper(name), suffix)
	})
}

// With returns a new masker that also masks these secrets.
func (m Masker) With(secrets ...string) Masker {
	next := Masker{&known{entries: m.entries()}}
	next.Learn(secrets...)
	return next
}

// Learn adds secrets to m and its copies.
func (m Masker) Learn(secrets ...string) {
	for _, value := range secrets {
		m.learn(entry{Value: value})
	}
}

// LearnFrom adds all that another masker knows.
func (m Masker) LearnFrom(other Masker) { m.learn(other.entries()...) }

func (m Masker) learn(entries ...entry) {
	if m.known == nil {
		return
	}
	m.known.mu.Lock()
	defer m.known.mu.Unlock()
	for _, e := range entries {
		if len(e.Before)+len(e.Value) >= minCredential && !slices.Contains(m.known.entries, e) {
			m.known.entries = append(m.known.entries, e)
			m.known.index.Store(nil)
		}
	}
}

func (m Masker) entries() []entry {
	if m.known == nil {
		return nil
	}
	m.known.mu.Lock()
	defer m.known.mu.Unlock()
	return slices.Clone(m.known.entries)
}

// index returns the search index, which it builds if need be. It is nil for the zero Masker.
func (m Masker) index() *index {
	if m.known == nil {
		return nil
	}
	if built := m.known.index.Load(); built != nil {
		return built
	}
	m.known.mu.Lock()
	defer m.known.mu.Unlock()
	built := newIndex(m.known.entries)
	m.known.index.Store(built)
	return built
}

// Values returns the secrets that are masked wherever they stand, longest first.
func (m Masker) Values() (values []string) {
	for _, e := range m.entries() {
		if e.Before == "" {
			values = append(values, e.Value)
		}
	}
	slices.SortFunc(values, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) })
	return values
}

// Holds reports whether there is anything to mask in data.
func (m Masker) Holds(data []byte) bool { return len(find(m.index(), data)) > 0 }

// Text returns text, masked.
func (m Masker) Text(text string) string { return coverString(text, find(m.index(), text)) }

// Keys masks only whole secrets that are too long to be words. It is for text
// that hmz publishes for the user, such as a commit's message.
func (m Masker) Keys(text string) string {
	return coverString(text, slices.DeleteFunc(find(m.index(), text), func(s span) bool { return !s.whole || len(s.of.Value) < minOther }))
}

func coverString(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	heap.MakeRoom(len(text))
	masked := []byte(text)
	newCoverer(masked, spans).coverText(0, len(masked))
	return unsafe.String(&masked[0], len(masked)) // nothing else has the bytes, and a copy of a long text is costly
}

// Bytes returns data, masked. It does not change data. JSON, or a line of JSON, stays
// valid: a number that holds a secret becomes a string.
func (m Masker) Bytes(data []byte) []byte {
	spans := find(m.index(), data)
	if len(spans) == 0 {
		return data
	}
	m.known.mu.Lock()
	for _, s := range spans {
		if text := s.of.Before + s.of.Value; !slices.Contains(m.known.met, text) {
			m.known.met = append(m.known.met, text)
		}
	}
	m.known.mu.Unlock()
	masked := bytes.Clone(data)
	newCoverer(masked, spans).cover()
	return masked
}

// Met returns the secrets that [Masker.Bytes] has masked so far. The list only grows.
func (m Masker) Met() []string {
	if m.known == nil {
		return nil
	}
	m.known.mu.Lock()
	defer m.known.mu.Unlock()
	return slices.Clone(m.known.met)
}

// Error returns err with its text masked. The result still wraps err.
func (m Masker) Error(err error) error {
	if err == nil {
		return nil
	}
	return maskedError{m.Text(err.Error()), err}
}

type maskedError struct {
	text  string
	cause error
}

func (e maskedError) Error() string { return e.text }
func (e maskedError) Unwrap() error { return e.cause }
