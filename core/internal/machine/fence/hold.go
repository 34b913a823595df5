package fence

import (
	"slices"

	"hmz.local/sdk/plugin/failure"
)

// Means are what a machine has to build a fence from.
type Means struct {
	Namespaces bool `json:"namespaces"` // user, mount, PID and network
	Landlock   int  `json:"landlock"`   // the ABI; 0 is none
	Seccomp    bool `json:"seccomp"`
	Seatbelt   bool `json:"seatbelt"`
	// Fix says how to get what is missing.
	Fix string `json:"fix,omitempty"`
}

// The first Landlock ABI that governs each thing.
const (
	abiRefer    = 2
	abiTruncate = 3
	abiIoctl    = 5
	abiScopes   = 6
	abiSockets  = 9
)

// Hold returns the hardening of policy that these means cannot give, a sentence
// each. It fails as [failure.Sandboxed] if they cannot hold a level.
func (m Means) Hold(policy Policy) (gaps []string, err error) {
	if len(policy.Grafts) > 0 && !m.Namespaces {
		return nil, failure.New(failure.Sandboxed, "this machine cannot show a folder at another path without user namespaces: %s", m.Fix)
	}
	if !m.Namespaces && slices.ContainsFunc(policy.Rules, func(rule Rule) bool { return rule.Access == Layered }) {
		return nil, failure.New(failure.Sandboxed, "this machine cannot give a folder a private layer without user namespaces: %s", m.Fix)
	}
	if m.Seatbelt {
		gaps = []string{"On macOS, the names of hidden files can be looked up, and the keychain's service can be reached."}
		if !policy.Online {
			gaps = append(gaps, "On macOS, an offline command has no loopback.")
		}
		return gaps, nil
	}
	if lack := m.lack(policy); lack != "" {
		return nil, failure.New(failure.Sandboxed, "this machine cannot %s: %s", lack, m.Fix)
	}
	bare, abi := !m.Namespaces, m.abi(policy)
	loose := func(access Access) bool {
		return bare && slices.ContainsFunc(policy.inWritable(), func(rule Rule) bool { return rule.Access == access })
	}
	for _, gap := range []struct {
		open     bool
		sentence string
	}{
		{loose(Read), "Without user namespaces, hooks and settings inside a writable folder are not read-only; a change to one is undone after each turn and command."},
		{loose(Hidden), "Without user namespaces, hidden paths inside a writable folder can be read and changed."},
		{bare, "Without user namespaces, the names in hidden folders can be listed, and the mode and times of files outside the grant can be changed."},
		{bare, "Without user namespaces, other processes can be listed, and your terminals and shared memory are not private."},
		{bare && !policy.Online, "Without user namespaces, an offline command has no loopback."},
		{bare && abi < abiScopes, "Without user namespaces or Linux 6.12, processes outside the fence can be signalled, its supervisor too."},
		{(bare || policy.Online) && abi < abiScopes, "Without Landlock 6 (Linux 6.12), abstract unix sockets outside the fence can be reached."},
		{bare && abi < abiSockets, "Without user namespaces or Landlock 9, unix sockets outside the grant can be reached."},
		{!bare && abi < abiSockets, "Without Landlock 9, a unix socket outside the grant can be reached if it is made after the command starts, or by another container."},
		{abi == 0, "Without Landlock, named pipes outside the grant can be written to."},
		{abi == 1, "Without Landlock 2 (Linux 5.19), a file cannot be renamed or linked into another folder."},
		{!m.Seccomp, "Without seccomp, the kernel's keyrings and a virtual machine's sockets can be reached."},
	} {
		if gap.open {
			gaps = append(gaps, gap.sentence)
		}
	}
	return gaps, nil
}

// lack says what policy needs that cannot be done, or nothing.
func (m Means) lack(policy Policy) string {
	switch {
	case m.Namespaces && m.Landlock == 0 && policy.RuleFor("/").Access == Hidden:
		return "hide the system's files without Landlock"
	case m.Namespaces:
		return ""
	case m.Landlock == 0:
		return "fence a process, having neither user namespaces nor Landlock"
	case !m.Seccomp:
		return "fence a process, having neither user namespaces nor seccomp"
	case !policy.Online && len(policy.Hosts) > 0:
		// Landlock tells ports apart but not hosts, so the proxy's port would be open on every host.
		return "keep a process offline but for some hosts without user namespaces"
	}
	for _, rule := range policy.inWritable() {
		if !rule.Hardening {
			return "protect " + rule.Path + " inside a writable folder without user namespaces"
		}
	}
	return ""
}

// abi returns the Landlock to use. The first forbids every rename between
// folders, so it is left out where mounts can do without it.
func (m Means) abi(policy Policy) int {
	if m.Landlock < abiRefer && m.Namespaces && policy.RuleFor("/").Access != Hidden {
		return 0
	}
	return m.Landlock
}

// Failed reports why a fence did not come up.
func Failed(cause error) error {
	return failure.New(failure.Sandboxed, "the fence did not come up: %v; `hmz doctor` says what this machine can hold", cause)
}
