package fence

import (
	"errors"
	"io/fs"
	"slices"

	"hmz.local/core/internal/fsutil/fulldisk"
	"hmz.local/sdk/plugin/failure"
)

// Features are the kernel's mechanisms that a machine has for building a fence.
type Features struct {
	Namespaces bool `json:"namespaces"` // user, mount, PID and network
	Landlock   int  `json:"landlock"`   // the ABI; 0 is none
	Seccomp    bool `json:"seccomp"`
	Seatbelt   bool `json:"seatbelt"`
	// Fix says how to get what is missing.
	Fix string `json:"fix,omitempty"`
}

// The first Landlock ABI that governs renames, truncation, ioctls, signals and abstract sockets, and named sockets.
const (
	abiRefer    = 2
	abiTruncate = 3
	abiIoctl    = 5
	abiScopes   = 6
	abiSockets  = 9
)

// Gaps returns a sentence for each protection of policy that a machine with these features cannot give. It
// fails as [failure.Sandboxed] if the machine cannot enforce the grant's levels themselves.
func (f Features) Gaps(policy Policy) (gaps []string, err error) {
	if len(policy.Grafts) > 0 && !f.Namespaces {
		return nil, failure.New(failure.Sandboxed, "this machine cannot show a folder at another path without user namespaces: %s", f.Fix)
	}
	if !f.Namespaces && slices.ContainsFunc(policy.Rules, func(rule Rule) bool { return rule.Access == Layered }) {
		return nil, failure.New(failure.Sandboxed, "this machine cannot give a folder a private layer without user namespaces: %s", f.Fix)
	}
	if f.Seatbelt {
		gaps = []string{"On macOS, the names of hidden files can be looked up, and the keychain's service can be reached."}
		if !policy.Online {
			gaps = append(gaps, "On macOS, an offline command has no loopback.")
		}
		return gaps, nil
	}
	if lack := f.lack(policy); lack != "" {
		return nil, failure.New(failure.Sandboxed, "this machine cannot %s: %s", lack, f.Fix)
	}
	bare, abi := !f.Namespaces, f.abi(policy)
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
		{!f.Seccomp, "Without seccomp, the kernel's keyrings and a virtual machine's sockets can be reached."},
	} {
		if gap.open {
			gaps = append(gaps, gap.sentence)
		}
	}
	return gaps, nil
}

// lack names what the policy needs and the machine cannot do, or returns "".
func (f Features) lack(policy Policy) string {
	switch {
	case f.Namespaces && f.Landlock == 0 && policy.RuleFor("/").Access == Hidden:
		return "hide the system's files without Landlock"
	case f.Namespaces:
		return ""
	case f.Landlock == 0:
		return "fence a process, having neither user namespaces nor Landlock"
	case !f.Seccomp:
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

// abi returns the Landlock ABI to use, or 0 for none. ABI 1 forbids every rename between folders, so
// it is not used if mounts alone can enforce the policy.
func (f Features) abi(policy Policy) int {
	if f.Landlock < abiRefer && f.Namespaces && policy.RuleFor("/").Access != Hidden {
		return 0
	}
	return f.Landlock
}

// Failed returns the error for a fence that did not come up. A full disk is a failure of
// storage, which no flow can catch, so that a resume finishes the step that it cut off.
func Failed(cause error) error {
	// Starting a process gives ENOSPC too, when no more namespaces are allowed.
	file, isOfFile := errors.AsType[*fs.PathError](cause)
	if isOfFile && file.Op != "fork/exec" && fulldisk.Is(file) {
		return fulldisk.Failure(cause)
	}
	return failure.New(failure.Sandboxed, "the fence did not come up: %v; `hmz doctor` says what this machine can hold", cause)
}
