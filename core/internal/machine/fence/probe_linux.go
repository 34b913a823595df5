package fence

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/machine/fence/apparmor"
)

// Probe returns this machine's features. Only the first call looks.
func Probe() Features { return probed() }

var probed = sync.OnceValue(func() Features {
	namespacesFix := tryNamespaces()
	features := Features{Namespaces: namespacesFix == "", Landlock: landlockABI(), Seccomp: hasSeccomp()}
	fixes := []string{namespacesFix}
	switch {
	case features.Landlock == 0:
		fixes = append(fixes, "boot Linux 5.13 or later with landlock in its lsm= list")
	case features.Landlock < abiSockets:
		fixes = append(fixes, "a newer kernel has a Landlock that holds more")
	}
	if !features.Seccomp {
		fixes = append(fixes, "use a kernel with seccomp filters, on amd64, arm64 or riscv64")
	}
	features.Fix = strings.TrimPrefix(strings.Join(fixes, "; "), "; ")
	return features
})

// tryNamespaces returns "" if a fence's namespaces can be made here, and otherwise advice on how to allow them.
func tryNamespaces() (fix string) {
	// The child makes a mount, which is what Ubuntu's AppArmor refuses, and then fails with ENOENT since
	// it has no program to run. That is much quicker than starting a program.
	attributes := &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS}
	isolate(attributes, true)
	attributes.Cloneflags &^= unix.CLONE_NEWNS | unix.CLONE_NEWIPC
	_, err := syscall.ForkExec("", nil, &syscall.ProcAttr{Sys: attributes})
	switch {
	case !errors.Is(err, unix.ENOENT):
		return allowNamespaces(err, sysctl)
	case errors.Is(unix.MountSetattr(-1, "", 0, &unix.MountAttr{}), unix.ENOSYS):
		return "use Linux 5.12 or later"
	case procIsMasked():
		return "start the container with all of /proc visible (Docker: --security-opt systempaths=unconfined)"
	}
	return ""
}

func sysctl(name string) string {
	value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
	return strings.TrimSpace(string(value))
}

func allowNamespaces(refusal error, sysctl func(name string) string) string {
	for _, knob := range []struct{ name, off, on string }{
		{"user.max_user_namespaces", "0", "15000"},
		{"kernel.unprivileged_userns_clone", "0", "1"},
	} {
		if sysctl(knob.name) == knob.off {
			return fmt.Sprintf("allow user namespaces with `sudo sysctl %s=%s`", knob.name, knob.on)
		}
	}
	if program, err := os.Executable(); err == nil && sysctl("kernel.apparmor_restrict_unprivileged_userns") == "1" {
		return "allow user namespaces for hmz alone with `" + apparmor.Install(program) + "`"
	}
	return fmt.Sprintf("allow user namespaces, which fail here with %q (Docker: --security-opt seccomp=unconfined --security-opt apparmor=unconfined)", refusal)
}

// procIsMasked reports whether parts of /proc are covered by mounts, as in a container. The kernel
// then refuses to mount a new /proc, which would show what they cover.
func procIsMasked() bool {
	alwaysEmpty := []string{"/proc/sys/fs/binfmt_misc", "/proc/fs/nfsd", "/proc/xen", "/proc/openprom"}
	mounts, _ := os.ReadFile("/proc/self/mounts")
	for line := range strings.Lines(string(mounts)) {
		if fields := strings.Fields(line); len(fields) > 1 && strings.HasPrefix(fields[1], "/proc/") && !slices.Contains(alwaysEmpty, fields[1]) {
			return true
		}
	}
	return false
}
