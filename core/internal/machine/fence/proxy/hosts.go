package proxy

import (
	"net/url"
	"strings"
)

// Match returns the first of hosts that lets address, a host:port, through.
func Match(hosts []string, address string) (pattern string, ok bool) {
	host, port := split(address)
	for _, pattern := range hosts {
		wantedHost, wantedPort := split(pattern)
		suffix, wild := strings.CutPrefix(wantedHost, "*")
		named := host == wantedHost || wild && strings.HasPrefix(suffix, ".") && strings.HasSuffix(host, suffix) && isPlainName(host)
		if named && host != "" && (port == wantedPort && port != "" || wantedPort == "" && (port == "443" || port == "80")) {
			return pattern, true
		}
	}
	return "", false
}

// isPlainName reports whether every proxy on the way will read host as the same name.
func isPlainName(host string) bool {
	return strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789.-_") == ""
}

func split(address string) (host, port string) {
	parsed := url.URL{Host: address}
	return strings.ToLower(strings.TrimSuffix(parsed.Hostname(), ".")), parsed.Port()
}
