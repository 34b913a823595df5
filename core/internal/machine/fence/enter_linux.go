package fence

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/machine/fence/fdlink"
)

// Enter reads from the descriptor link the order that [Builder.Build] sends, builds that fence, and gives this process
// the command's variables. It confines only the calling thread, which must be locked, and whatever that thread starts.
// It also sends any error to Build.
func Enter(link int) error {
	file := os.NewFile(uintptr(link), "fence")
	defer file.Close()
	var given order
	mounts, err := fdlink.Receive(file, &given)
	if err != nil {
		return err
	}
	if len(mounts) != len(given.Views) {
		return errors.New("too many files are open")
	}
	for i, fd := range mounts {
		given.Views[i].FD = fd
	}
	listeners, err := given.build()
	if err != nil {
		_ = report{Fault: err.Error()}.send(file) // Build also fails if it gets no report
		return err
	}
	return report{Listeners: listeners}.send(file)
}

func (o order) build() (listeners []Listener, err error) {
	// This process's other threads stay unconfined, so nothing in the fence may trace it or open its descriptors.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return nil, err
	}
	// A descriptor that hmz's own caller left open would lead out of the fence.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return nil, fmt.Errorf("closing descriptors: %w", err)
	}
	if err := o.Policy.Check(); err != nil {
		return nil, err
	}
	var proxy string
	if o.Features.Namespaces && !o.Policy.Online {
		if listeners, proxy, err = openListeners(o.Listeners); err != nil {
			return nil, err
		}
	}
	policy := o.Policy.withDevices()
	if o.Features.Namespaces {
		if err := o.mount(policy); err != nil {
			return nil, err
		}
	}
	if err := o.setVariables(proxy); err != nil {
		return nil, err
	}
	return listeners, o.confine(policy)
}

func (o order) mount(policy Policy) error {
	dir, err := unix.Getwd()
	if err != nil {
		return fmt.Errorf("finding the working directory: %w", err)
	}
	if err := mount(policy, o.Views); err != nil {
		return err
	}
	if err := coverSockets(o.Sockets); err != nil {
		return err
	}
	return os.Chdir(policy.Moved(cmp.Or(o.Dir, dir))) // the old working directory is under the new mounts
}

func (o order) setVariables(proxy string) error {
	os.Clearenv()
	var env []string
	for _, variable := range o.Env {
		env = append(env, string(variable))
	}
	for _, variable := range o.Policy.Environ(env, proxy) {
		if name, value, _ := strings.Cut(variable, "="); name != "" {
			if err := os.Setenv(name, value); err != nil {
				return fmt.Errorf("setting %s: %w", name, err)
			}
		}
	}
	return nil
}

func (o order) confine(policy Policy) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	abi := o.Features.abi(o.Policy)
	if abi > 0 {
		if err := landlock(policy, abi, o.Features.Namespaces); err != nil {
			return fmt.Errorf("applying Landlock: %w", err)
		}
	}
	if err := dropCapabilities(policy); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	if o.Features.Seccomp {
		if err := seccomp(policy.Online, o.Features.Namespaces, abi); err != nil {
			return fmt.Errorf("applying seccomp: %w", err)
		}
	}
	return nil
}

// OwnMounts makes a process start in new user and mount namespaces, as the same user.
func OwnMounts(attributes *syscall.SysProcAttr) {
	attributes.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS
	attributes.UidMappings = sameIDs(os.Geteuid(), "/proc/self/uid_map", unix.CAP_SETUID)
	attributes.GidMappings = sameIDs(os.Getegid(), "/proc/self/gid_map", unix.CAP_SETGID)
}

// isolate makes a process start in a fence's namespaces, with the capabilities to set them up.
func isolate(attributes *syscall.SysProcAttr, online bool) {
	OwnMounts(attributes)
	attributes.Cloneflags |= unix.CLONE_NEWPID | unix.CLONE_NEWIPC
	if !online {
		attributes.Cloneflags |= unix.CLONE_NEWNET
	}
	attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETPCAP, unix.CAP_DAC_READ_SEARCH}
}

// sameIDs maps the id own to itself. With the capability for it, it maps every other id to itself too,
// so that root still sees who owns a file.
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

// capabilities returns the thread's effective capabilities, as a mask of the first 32.
func capabilities() uint32 {
	var sets [2]unix.CapUserData
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) // a failure reads as none
	return sets[0].Effective
}

func setCapabilities(effective, permitted uint32) error {
	sets := [2]unix.CapUserData{{Effective: effective, Permitted: permitted}}
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
}

// dropCapabilities takes every capability from this thread and the programs that it runs. The exception is root
// working in another user's files, which keeps CAP_DAC_OVERRIDE and CAP_FOWNER. Those override a file's owner and
// mode, but no mount and no Landlock rule.
func dropCapabilities(policy Policy) error {
	had := capabilities()
	var keep uint32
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
	// A process that cannot shrink its bounding set still cannot regain a capability, because of no_new_privs.
	for capability := uintptr(0); bounding != 0; capability++ {
		if keep&(1<<capability) == 0 && unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0) != nil {
			break
		}
	}
	return setCapabilities(keep, keep)
}

// inAnothersFiles reports whether root, without capabilities, cannot write a path that the policy
// makes writable, or does not own every entry of the working directory.
func inAnothersFiles(policy Policy) bool {
	entries, err := os.ReadDir(".")
	return err != nil || slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		var stat unix.Stat_t
		return unix.Lstat(entry.Name(), &stat) == nil && stat.Uid != 0
	}) || slices.ContainsFunc(policy.Rules, func(rule Rule) bool {
		return rule.Access == Write && errors.Is(unix.Faccessat2(unix.AT_FDCWD, rule.Path, unix.W_OK, unix.AT_EACCESS), unix.EACCES)
	})
}
