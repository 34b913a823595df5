package account

import (
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

var callPaths = []string{"/v1/messages", "/v1/responses", "/chat/completions"}

// CheckURL refuses an address that no key may be sent to. Its errors do not
// repeat the address, which may hold a password.
func CheckURL(address string, keyed bool) error {
	parsed, err := url.Parse(address)
	switch {
	case err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "":
		return errors.New("the URL must start with https:// or http://, and name a host")
	case parsed.User != nil:
		return errors.New("the URL holds a user name or a password; take it out, and give the key on stdin")
	case strings.ContainsAny(address, "?#"):
		return errors.New("the URL has a query or a fragment; take it out")
	case slices.ContainsFunc(callPaths, func(path string) bool { return strings.HasSuffix(strings.TrimRight(parsed.Path, "/"), path) }):
		return errors.New("the URL is that of one call; give the server's, which ends at /v1 or before")
	case keyed && parsed.Scheme == "http" && !isLoopback(parsed.Hostname()):
		return errors.New("over http:// the key would cross the network in the clear; use https://, or a tunnel to localhost")
	}
	return nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
