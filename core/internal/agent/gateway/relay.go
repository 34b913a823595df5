package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// A Swap is a key, and the token that a CLI holds in its place.
type Swap struct {
	Token, Key string
	// Header is the one header in which the token is swapped. "" is those that keys usually go in.
	Header string
}

var keyHeaders = []string{"Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key"}

// NewToken returns a token that nobody can guess.
func NewToken() string { return "hmz-" + rand.Text() }

// Relay is [Gateway.Open] for a CLI that runs as its user has set it up. It returns an
// address that stands for the route's URL. A request there goes on as it came, but for the
// route's Swaps, so a CLI that prefers a sign-in of its own still sends that.
func (g *Gateway) Relay(route Route) (address string, release func()) {
	endpoint, release := g.lend(&lease{Route: route.withDefaults(), relays: true})
	return endpoint.URL + "/" + endpoint.Token, release
}

// relayed returns the request to send in place of the CLI's. path follows the server's base.
func (l *lease) relayed(ctx context.Context, in *http.Request, path string, body []byte) (*http.Request, error) {
	target, err := url.Parse(l.URL)
	if err != nil {
		return nil, errors.New("the server's address is no URL")
	}
	user := target.User
	target.User, target.Path, target.RawPath = nil, strings.TrimRight(target.Path, "/")+path, ""
	target.RawQuery = strings.Trim(target.RawQuery+"&"+in.URL.RawQuery, "&")
	out, err := forwarded(ctx, in, target, body)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Concat(keyHeaders, []string{"Cookie"}) {
		if values := in.Header.Values(name); len(values) > 0 {
			out.Header[name] = slices.Clone(values)
		}
	}
	if user != nil && out.Header.Get("Authorization") == "" {
		password, _ := user.Password()
		out.SetBasicAuth(user.Username(), password)
	}
	return out, nil
}

// swap puts each key in the place of its token. It does so in no other header,
// since a server could repeat that one in a spelling which is not masked.
func (l *lease) swap(header http.Header) {
	for _, swap := range l.Swaps {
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
