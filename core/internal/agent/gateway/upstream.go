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

	// A relay has these in the place of Key and Headers.
	Swaps []Swap
	// Services are the starts of paths, beside the model's API, that may get the key. They must cost nothing.
	Services []string
}

// Host returns that of the server, with any port.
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
	target.Path, target.RawPath = base+strings.TrimPrefix(path, "/v1"), ""
	return target, nil
}

func isVersion(segment string) bool {
	return len(segment) > 1 && segment[0] == 'v' && '0' <= segment[1] && segment[1] <= '9'
}

// Sign adds the server's headers and its key to those of a request.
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
