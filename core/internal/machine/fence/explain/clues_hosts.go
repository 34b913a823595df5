package explain

import (
	"net"
	"regexp"
	"strings"
	"sync"
)

// Phrases in lower case.
var (
	// refusalPhrases are how programs report that the proxy turned them down. Some do not name the host.
	refusalPhrases = []string{
		"403 forbidden", "403: forbidden", "error: 403", "response 403", "code 403", "statuscode=403",
		"tunnel failed", "tunnel error", "tunnel connection failed", "unsuccessful tunnel", "unable to tunnel",
	}
	// failurePhrases make a line that names a blocked host a complaint about it.
	failurePhrases = []string{"error", "fail", "unable", "cannot", "could not", "couldn't", "refused", "forbidden", "403", "does not let this role reach"}
	// directPhrases are how a program that went around the proxy fails.
	directPhrases = []string{
		"could not resolve", "unable to resolve", "name resolution", "name or service not known", "getaddrinfo", "enotfound", "eai_again", "no such host",
		"unknownhostexception", "unknown host", "dial tcp", "dial udp", "network is unreachable", "enetunreach", "connection refused", "econnrefused", "failed to connect",
		"connect eacces", "connect eperm",
	}
)

// hostPatterns find the host, and perhaps the port, in a line that has one of
// directPhrases. The first that matches decides.
var hostPatterns = sync.OnceValue(func() (patterns []*regexp.Regexp) {
	const host = `([a-z0-9][a-z0-9._-]*[a-z0-9]|\[[0-9a-f:]+\])`
	for _, pattern := range []string{
		`lookup ` + host + `(?: on |: )`,                                     // Go
		`host='` + host + `', port=(\d+)`,                                    // Python's urllib3
		`resolve (?:host(?:name)?(?: address)?:? )?['‘"]?` + host,            // curl, git, ssh and wget
		`(?:enotfound|eai_again|unknownhostexception:|unknown host) ` + host, // Node and Java
		`host name "` + host + `"`,                                           // PostgreSQL
		host + `"?\)?,? port (\d+)`,                                          // curl, ssh and PostgreSQL
		`[ /(]` + host + `:(\d+)(?:$|[ :/),])`,
		`://` + host,
	} {
		patterns = append(patterns, regexp.MustCompile(pattern))
	}
	return patterns
})

// readHosts reads a line in lower case. blocked are the host:ports that the proxy refused.
func (c *Clues) readHosts(lower string, blocked []string) {
	if len(blocked) > 0 {
		c.readBlocked(lower, blocked)
	}
	start, end, found := findPhrase(lower, directPhrases)
	if !found {
		return
	}
	near := lower[max(0, start-reach):min(len(lower), end+reach)]
	for _, pattern := range hostPatterns() {
		match := pattern.FindStringSubmatch(near)
		if match == nil {
			continue
		}
		address := strings.Join(match[1:], ":")
		c.Unreached = addOnce(c.Unreached, address)
		return
	}
}

// readBlocked takes the blocked hosts that a complaint names. One about the proxy that names no host stands for them all.
func (c *Clues) readBlocked(lower string, blocked []string) {
	aboutProxy := containsAny(lower, refusalPhrases)
	if !aboutProxy && !containsAny(lower, failurePhrases) {
		return
	}
	named := false
	for _, address := range blocked {
		host, _, _ := net.SplitHostPort(address)
		if _, _, found := findPhrase(lower, []string{strings.ToLower(host)}); host != "" && found {
			c.Blocked = addOnce(c.Blocked, address)
			named = true
		}
	}
	if named || !aboutProxy || strings.Contains(lower, "://") {
		return
	}
	for _, address := range blocked {
		c.Blocked = addOnce(c.Blocked, address)
	}
}
