package gateway

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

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
	Network Network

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
