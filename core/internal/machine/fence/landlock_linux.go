package fence

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file makes the system calls itself. Landlock's Go library confines every thread, and the
// supervisor's other threads must stay outside the fence.

const (
	listRights = unix.LANDLOCK_ACCESS_FS_READ_DIR
	readRights = listRights | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_EXECUTE
	allRights  = unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX<<1 - 1
	// fileRights are those that a rule may give to what is not a folder.
	fileRights = readRights&^listRights | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE |
		unix.LANDLOCK_ACCESS_FS_IOCTL_DEV | unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
)

func landlockABI() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(abi)
}

type ruleset struct {
	fd      uintptr
	handled uint64
}

func newRuleset(abi int) (ruleset, error) {
	attributes := unix.LandlockRulesetAttr{Handled_access_fs: allRights}
	for since, right := range map[int]uint64{
		abiRefer: unix.LANDLOCK_ACCESS_FS_REFER, abiTruncate: unix.LANDLOCK_ACCESS_FS_TRUNCATE,
		abiIoctl: unix.LANDLOCK_ACCESS_FS_IOCTL_DEV, abiSockets: unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX,
	} {
		if abi < since {
			attributes.Handled_access_fs &^= right
		}
	}
	if abi >= abiScopes {
		attributes.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attributes)), unsafe.Sizeof(attributes), 0)
	if errno != 0 {
		return ruleset{}, errno
	}
	return ruleset{fd, attributes.Handled_access_fs}, nil
}

// landlock confines this thread to policy, which must come from [Policy.withDevices].
func landlock(policy Policy, abi int, mounted bool) error {
	set, err := newRuleset(abi)
	if err != nil {
		return err
	}
	defer unix.Close(int(set.fd))
	err = errors.Join(set.allow("/dev", listRights), set.allow("/dev/shm", allRights), set.allow("/dev/pts", allRights))
	var hidden []Rule // the hidden paths that no mount covers
	if mounted {
		err = errors.Join(err, set.allow("/proc", allRights))
	} else {
		err = errors.Join(err, set.allow("/proc", readRights), set.allow("/dev/ptmx", allRights))
		hidden = slices.DeleteFunc(slices.Clone(policy.Rules), func(rule Rule) bool { return rule.Access != Hidden })
	}
	for _, rule := range policy.Rules {
		switch rule.Access {
		case Write, Layered:
			err = errors.Join(err, set.allow(rule.Path, allRights))
		case Read:
			err = errors.Join(err, set.allowAround(rule.Path, hidden))
		}
	}
	if err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, set.fd, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// allowAround makes path readable, except for the hidden paths in it. Landlock cannot take a right
// away, so it gives the right to each sibling of a hidden path, one by one.
func (s ruleset) allowAround(path string, hidden []Rule) (err error) {
	var below []Rule
	for _, rule := range hidden {
		if rule.Path == path {
			return nil
		} else if Within(rule.Path, path) {
			below = append(below, rule)
		}
	}
	if below == nil {
		return s.allow(path, readRights)
	}
	// Programs list the folders above their own, so allow that if possible. It shows the hidden names too,
	// which is acceptable for hardening but not for what a level of the grant hides.
	if !slices.ContainsFunc(below, func(rule Rule) bool { return !rule.Hardening && !rule.Listable }) {
		err = s.allow(path, listRights)
	}
	fd, kind, missing := locate(path)
	if missing != nil {
		return err
	}
	unix.Close(fd)
	if kind != unix.S_IFDIR {
		return s.allow(path, readRights)
	}
	for _, name := range names(path) {
		err = errors.Join(err, s.allowAround(filepath.Join(path, name), below))
	}
	return err
}

func (s ruleset) allow(path string, rights uint64) error {
	fd, kind, err := locate(path)
	if absent(err) || errors.Is(err, unix.EACCES) {
		return nil
	} else if err != nil {
		return err
	}
	defer unix.Close(fd)
	if kind != unix.S_IFDIR {
		rights &= fileRights
	}
	if rights == 0 {
		return nil
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights & s.handled, Parent_fd: int32(fd)}
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, s.fd, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
		return fmt.Errorf("%s: %w", path, errno)
	}
	return nil
}
