// Package seatbelt writes a fence's policy as a profile for macOS's
// sandbox-exec. No Mac has run one yet.
package seatbelt

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/machine/fence"
)

// base allows what any program needs. It leaves out the services that would
// start a program outside, such as launchd's and Apple events.
const base = `(version 1)
(deny default)
(allow process-exec process-fork sysctl-read pseudo-tty ipc-posix-sem ipc-posix-shm file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.opendirectoryd.membership"
  "com.apple.system.logger" "com.apple.logd" "com.apple.system.notification_center" "com.apple.bsd.dirhelper"
  "com.apple.trustd.agent" "com.apple.SecurityServer" "com.apple.FSEvents"))
(allow file-read* (literal "/") (subpath "/System" "/Library/Apple" "/private/var/db/dyld" "/private/var/db/timezone"))
(allow system-socket)
`

const devices = `(allow file-read* file-write-data file-ioctl (subpath "/dev/fd") (regex #"^/dev/ttys[0-9]+$")
  (literal "/dev/null" "/dev/zero" "/dev/random" "/dev/urandom" "/dev/ptmx" "/dev/dtracehelper"))
`

const online = `(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))
(allow mach-lookup (global-name "com.apple.SystemConfiguration.configd" "com.apple.SystemConfiguration.DNSConfiguration" "com.apple.networkd"))
`

// Args returns the arguments of sandbox-exec that come before the command. Offline,
// only the given ports of this machine can be reached. Paths go in as
// parameters, so none needs quoting.
func Args(policy fence.Policy, ports []int) []string {
	var profile strings.Builder
	var args []string
	parameter := func(path string) string {
		name := fmt.Sprintf("P%d", len(args)/2)
		args = append(args, "-D", name+"="+path)
		return fmt.Sprintf("(param %q)", name)
	}
	profile.WriteString(base)
	// In a profile the last match wins, so the deepest goes last.
	rules := slices.SortedStableFunc(slices.Values(policy.Rules), func(a, b fence.Rule) int { return cmp.Compare(len(a.Path), len(b.Path)) })
	for _, rule := range rules {
		reads, writes := "allow", "deny"
		switch rule.Access {
		case fence.Write:
			writes = "allow"
		case fence.Hidden:
			reads = "deny"
		}
		fmt.Fprintf(&profile, "(%s file-read-data file-read-xattr (subpath %s))\n(%s file-write* network-bind network-outbound (subpath %[2]s))\n",
			reads, parameter(rule.Path), writes)
	}
	for _, dir := range listableParents(policy) {
		fmt.Fprintf(&profile, "(allow file-read-data (literal %s))\n", parameter(dir))
	}
	for _, dir := range pinnedParents(policy) {
		fmt.Fprintf(&profile, "(deny file-write-unlink (literal %s))\n", parameter(dir))
	}
	for _, mark := range policy.Marks() {
		fmt.Fprintf(&profile, "(deny file-read-metadata (literal %q))\n", mark.Folder())
	}
	profile.WriteString(devices)
	if policy.Online {
		profile.WriteString(online)
	} else {
		for _, port := range ports {
			fmt.Fprintf(&profile, "(allow network-outbound (remote tcp \"localhost:%d\"))\n", port)
		}
	}
	return append(args, "-p", profile.String(), "--")
}

// listableParents returns the listable folders above what is shown. Programs list those to find where they are.
func listableParents(policy fence.Policy) (dirs []string) {
	for _, rule := range policy.Rules {
		for dir := filepath.Dir(rule.Path); rule.Access != fence.Hidden && dir != "/" && policy.RuleFor(dir).Listable; dir = filepath.Dir(dir) {
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// pinnedParents returns the writable folders above each narrower rule. Renaming one would take a file
// out from under its rule.
func pinnedParents(policy fence.Policy) (dirs []string) {
	for _, rule := range policy.Rules {
		for dir := filepath.Dir(rule.Path); rule.Access != fence.Write && dir != "/" && policy.RuleFor(dir).Access == fence.Write; dir = filepath.Dir(dir) {
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}
