package fence

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// OwnMounts has a process start as the same user, in new user and mount namespaces.
func OwnMounts(attributes *syscall.SysProcAttr) {
	attributes.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS
	attributes.UidMappings = sameIDs(os.Geteuid(), "/proc/self/uid_map", unix.CAP_SETUID)
	attributes.GidMappings = sameIDs(os.Getegid(), "/proc/self/gid_map", unix.CAP_SETGID)
}

// isolate has a process start in a fence's namespaces, with the capabilities to furnish them.
func isolate(attributes *syscall.SysProcAttr, online bool) {
	OwnMounts(attributes)
	attributes.Cloneflags |= unix.CLONE_NEWPID | unix.CLONE_NEWIPC
	if !online {
		attributes.Cloneflags |= unix.CLONE_NEWNET
	}
	attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETPCAP, unix.CAP_DAC_READ_SEARCH}
}

// sameIDs maps own to itself and, with the capability for it, every other id
// too, so that root still sees who owns a file.
func sameIDs(own int, table string, capability int) (ids []syscall.SysProcIDMap) {
	if capabilities()&(1<<capability) != 0 {
		ranges, _ := os.ReadFile(table)
		for line := range strings.Lines(string(ranges)) {
			var first, outside, size int
			if _, err := fmt.Sscan(line, &first, &outside, &size); err == nil {
				ids = append(ids, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
			}
		}
	}
	if ids == nil {
		return []syscall.SysProcIDMap{{ContainerID: own, HostID: own, Size: 1}}
	}
	return ids
}

// capabilities returns the thread's first 32 effective ones.
func capabilities() uint32 {
	var sets [2]unix.CapUserData
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) // a failure reads as none
	return sets[0].Effective
}

func setCapabilities(effective, permitted uint32) error {
	sets := [2]unix.CapUserData{{Effective: effective, Permitted: permitted}}
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
}

// dropCapabilities leaves this thread and its programs none. Only root in
// another user's files keeps two, which pass over a file's owner and mode but
// over no mount and no Landlock rule.
func dropCapabilities(policy Policy) error {
	had, keep := capabilities(), uint32(0)
	if os.Geteuid() == 0 {
		keep = had & (1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER)
	}
	bounding := had & (1 << unix.CAP_SETPCAP)
	if err := setCapabilities(bounding, bounding|keep); err != nil {
		return err
	}
	if keep != 0 && !inAnothersFiles(policy) {
		keep = 0
	}
	// Whoever cannot shrink the bounding set is still held by no_new_privs.
	for capability := uintptr(0); bounding != 0; capability++ {
		if keep&(1<<capability) == 0 && unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0) != nil {
			break
		}
	}
	return setCapabilities(keep, keep)
}

// inAnothersFiles reports whether root, now without capabilities, is shut out
// of a writable path or does not own all at the top of the working directory.
func inAnothersFiles(policy Policy) bool {
	entries, err := os.ReadDir(".")
	return err != nil || slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		var stat unix.Stat_t
		return unix.Lstat(entry.Name(), &stat) == nil && stat.Uid != 0
	}) || slices.ContainsFunc(policy.Rules, func(rule Rule) bool {
		return rule.Access == Write && errors.Is(unix.Faccessat2(unix.AT_FDCWD, rule.Path, unix.W_OK, unix.AT_EACCESS), unix.EACCES)
	})
}
