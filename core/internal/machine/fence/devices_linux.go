package fence

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

var (
	ordinaryDevices = []string{"null", "zero", "full", "random", "urandom", "tty"}
	gpuPrefixes     = []string{"nvidia", "dri", "kfd", "dxg", "accel"}
)

// withDevices returns the policy with its rules reduced to [Policy.changes]. It hides all of /dev but the ordinary
// devices and those that a rule names, because root could read any file from a raw disk. It drops the rules for /proc,
// which the fence treats on its own.
func (p Policy) withDevices() Policy {
	rules := []Rule{{Path: "/dev", Access: Hidden, Hardening: true}}
	for _, name := range names("/dev") {
		if slices.Contains(ordinaryDevices, name) || slices.ContainsFunc(gpuPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			rules = append(rules, Rule{Path: "/dev/" + name, Access: Write})
		}
	}
	for _, rule := range p.Rules {
		if !Within(rule.Path, "/proc") && !slices.Contains([]string{"/dev", "/dev/shm", "/dev/pts", "/dev/ptmx"}, rule.Path) {
			rules = append(rules, rule)
		}
	}
	p.Rules = rules
	p.Rules = p.changes()
	return p
}

// populateDev adds to an empty /dev the fence's own shared memory and terminals, and the usual links.
func populateDev() error {
	const flags = unix.MS_NOSUID
	err := errors.Join(
		os.Mkdir("/dev/shm", 0o755), unix.Mount("tmpfs", "/dev/shm", "tmpfs", flags|unix.MS_NODEV, "mode=1777"),
		os.Mkdir("/dev/pts", 0o755), unix.Mount("devpts", "/dev/pts", "devpts", flags, "newinstance,ptmxmode=0666,mode=0620"),
	)
	for name, target := range map[string]string{
		"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "/proc/self/fd/0", "stdout": "/proc/self/fd/1", "stderr": "/proc/self/fd/2",
	} {
		err = errors.Join(err, os.Symlink(target, "/dev/"+name))
	}
	return err
}

// mountProc mounts a /proc that shows only the fence's processes. It is writable, because CUDA names its threads
// there. The kernel's settings in it are made read-only, since uid 0 could change them even without capabilities.
func mountProc() error {
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mounting /proc: %w", err)
	}
	if os.Geteuid() != 0 {
		return nil
	}
	for _, name := range names("/proc") {
		var stat unix.Stat_t
		path := filepath.Join("/proc", name)
		if name == "1" || unix.Lstat(path, &stat) != nil {
			continue
		}
		if kind := stat.Mode & unix.S_IFMT; kind == unix.S_IFDIR || kind == unix.S_IFREG && stat.Mode&0o222 != 0 {
			if err := bind(path, path, unix.MOUNT_ATTR_RDONLY); err != nil {
				return fmt.Errorf("making %s read-only: %w", path, err)
			}
		}
	}
	return nil
}
