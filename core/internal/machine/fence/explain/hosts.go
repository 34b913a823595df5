package explain

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/machine/fence/proxy"
)

const offline = `the grant has online = "none"`

// BlockedHost is the finding for a host:port that the fence's proxy does not pass.
func BlockedHost(address string) Finding {
	finding := Finding{Target: address, State: "is blocked", Why: offline}
	entry := address
	if host, port, err := net.SplitHostPort(address); err == nil && (port == "443" || port == "80") && !strings.Contains(host, ":") {
		entry = host
	}
	// A process chooses the names that it asks for, and "*.com" must not become advice.
	_, err := grant.Complete(grant.Grant{Online: grant.None, Hosts: []string{entry}})
	if err == nil && !strings.Contains(entry, "*") {
		finding.Lift = Lift{Key: "hosts", Value: entry}
	}
	return finding
}

func (j *judge) hostFindings(clues Clues) (findings []Finding) {
	if j.policy.Online {
		return nil
	}
	for _, address := range clues.Blocked {
		findings = addFinding(findings, BlockedHost(address))
	}
	for _, address := range clues.Unreached {
		if finding, found := j.unreachedHost(address, clues.Blocked); found {
			findings = addFinding(findings, finding)
		}
	}
	return findings
}

// unreachedHost explains a host or host:port that an offline program failed to reach.
func (j *judge) unreachedHost(address string, blocked []string) (finding Finding, found bool) {
	parsed := url.URL{Host: address}
	host := parsed.Hostname()
	if slices.ContainsFunc(blocked, func(other string) bool { return strings.HasPrefix(other, host+":") }) {
		return Finding{}, false
	}
	wholeNetwork := Finding{Target: address, State: "is out of reach", Why: offline, Lift: Lift{Key: "online", Value: string(grant.All)}}
	hasProxy := j.Means.Namespaces || j.Means.Seatbelt
	wholeNetwork.Note = "Without namespaces, a fence cannot open one host alone."
	if hasProxy {
		wholeNetwork.Note = "The program does not use the proxy in HTTPS_PROXY, so it needs the whole network."
	}
	if len(proxy.Forwards([]string{address})) == 0 {
		return wholeNetwork, strings.ContainsAny(host, ".:") || parsed.Port() == ""
	}
	// The fence has a loopback of its own. It is the cause only if a server listens on the machine's.
	_, forwarded := proxy.Match(j.policy.Hosts, address)
	if forwarded || !listensOn(parsed.Port()) {
		return Finding{}, false
	}
	if !hasProxy {
		return wholeNetwork, true
	}
	return BlockedHost(address), true
}

// listensOn reports whether the kernel lists a TCP server on a port. It makes no connection.
func listensOn(port string) bool {
	number, err := strconv.Atoi(port)
	if err != nil {
		return false
	}
	const localAddress, state, listening = 1, 3, "0A"
	suffix := fmt.Sprintf(":%04X", number)
	for _, name := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		table, _ := os.ReadFile(name) // only Linux has these
		for row := range strings.Lines(string(table)) {
			columns := strings.Fields(row)
			if len(columns) > state && columns[state] == listening && strings.HasSuffix(columns[localAddress], suffix) {
				return true
			}
		}
	}
	return false
}
