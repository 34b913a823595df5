package gateway

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"hmz.local/core/internal/machine/fence/proxy"
	"hmz.local/sdk/plugin"
)

// An Upstream is a model server and how to sign in to it.
type Upstream struct {
	// URL is the base that the vendor gives. "/v1" may be left off its end. In
	// OpenAI's dialects, one with a version of its own, such as /v4, gets no "/v1".
	URL     string
	Key     string // "" sends none
	Bearer  bool   // the key goes in Authorization rather than x-api-key
	Headers map[string]string
	Network proxy.Network // the proxies and authorities that the CLI itself would use

	// Swaps are what a relay uses instead of Key and Headers.
	Swaps []Swap
	// Services are path prefixes outside the model's API that may also get the key. They must cost nothing.
	Services []string
}

// A Swap is a key, and the token that a CLI holds instead.
type Swap struct {
	Token, Key string
	// Header is the only header in which the token is swapped. "" means all of keyHeaders.
	Header string
}

// keyHeaders are the headers that keys usually go in.
var keyHeaders = []string{"Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key"}

// Host returns the server's host, with any port.
func (u Upstream) Host() string {
	if parsed, err := url.Parse(u.URL); err == nil {
		return parsed.Host
	}
	return ""
}

// Locate returns the address at the server of a path such as "/v1/models".
func (u Upstream) Locate(dialect plugin.Dialect, path string) (*url.URL, error) {
	target, err := url.Parse(u.URL)
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, errors.New("the account's endpoint is not an http or https URL; mend it with `hmz account update`")
	}
	base := strings.TrimRight(target.Path, "/")
	if dialect == plugin.AnthropicMessages || !slices.ContainsFunc(strings.Split(base, "/"), isVersion) {
		base = strings.TrimSuffix(base, "/v1") + "/v1"
	}
	target.Path = base + strings.TrimPrefix(path, "/v1")
	target.RawPath = ""
	return target, nil
}

func isVersion(segment string) bool {
	return len(segment) > 1 && segment[0] == 'v' && '0' <= segment[1] && segment[1] <= '9'
}

// Sign adds the server's headers and its key to a request's header.
func (u Upstream) Sign(header http.Header) {
	for name, value := range u.Headers {
		header.Set(name, value)
	}
	switch {
	case u.Key == "":
	case u.Bearer:
		header.Set("Authorization", "Bearer "+u.Key)
	default:
		header.Set("X-Api-Key", u.Key)
	}
}

// swap replaces each token with its key. It does so only in the expected headers,
// since a server could echo another header in a spelling that is not masked.
func (u Upstream) swap(header http.Header) {
	for _, swap := range u.Swaps {
		names := keyHeaders
		if swap.Header != "" {
			names = []string{swap.Header}
		}
		for _, name := range names {
			if value := header.Get(name); strings.Contains(value, swap.Token) {
				header.Set(name, strings.Replace(value, swap.Token, swap.Key, 1))
			}
		}
	}
}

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
