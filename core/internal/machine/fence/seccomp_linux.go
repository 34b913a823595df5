package fence

import (
	"errors"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// architecture returns seccomp's number for this architecture, or 0 if the filter does not support it. The
// filter assumes that arguments are little-endian, and that socket is a system call of its own.
func architecture() uint32 {
	switch runtime.GOARCH {
	case "amd64":
		return unix.AUDIT_ARCH_X86_64
	case "arm64":
		return unix.AUDIT_ARCH_AARCH64
	case "riscv64":
		return unix.AUDIT_ARCH_RISCV64
	}
	return 0
}

func hasSeccomp() bool {
	// Install a filter from a null pointer. Only a kernel that supports filters gets far enough to fail with EFAULT.
	return architecture() != 0 && errors.Is(unix.Prctl(unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, 0, 0, 0), unix.EFAULT)
}

type filter = []unix.SockFilter

// Offsets in struct seccomp_data.
const (
	numberOffset       = 0
	architectureOffset = 4
	argumentsOffset    = 16
)

const (
	x32Calls  = 0x40000000
	amd64Open = 2
)

// seccomp denies this thread the system calls with which it could get around the rest of the fence.
// The filter also carries the fence's marks.
func seccomp(policy Policy, namespaces bool, abi int) error {
	online := policy.Online
	program := filter{
		// Refuse the calls of any other architecture, since they have other numbers and would pass the filter.
		load(architectureOffset), jump(unix.BPF_JEQ, architecture(), 1, 0), refuse(unix.ENOSYS),
		load(numberOffset), jump(unix.BPF_JGE, x32Calls, 0, 1), refuse(unix.ENOSYS),
	}
	on := func(call uint32, body ...unix.SockFilter) {
		program = append(append(program, jump(unix.BPF_JEQ, call, 0, len(body))), body...)
	}
	remove := func(calls ...uint32) {
		for _, call := range calls {
			on(call, refuse(unix.ENOSYS))
		}
	}
	on(unix.SYS_IOCTL, choose(1, ^uint32(0), refuse(unix.EPERM), pass(), unix.TIOCSTI, unix.TIOCLINUX)...) // these requests type into a terminal
	on(unix.SYS_PRCTL, choose(0, ^uint32(0), refuse(errMarked), pass(), markOptions(policy)...)...)
	remove(unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY)
	truncates := !namespaces && abi < abiTruncate
	if !online || truncates {
		remove(unix.SYS_IO_URING_SETUP) // requests through io_uring bypass seccomp
	}
	if !online {
		families := []uint32{unix.AF_UNIX, unix.AF_NETLINK}
		if namespaces { // a network namespace contains these two families, but not all others, such as vsock
			families = append(families, unix.AF_INET, unix.AF_INET6)
		}
		on(unix.SYS_SOCKET, choose(0, ^uint32(0), pass(), refuse(unix.EACCES), families...)...)
	}
	if !namespaces {
		on(unix.SYS_PRLIMIT64, choose(0, ^uint32(0), pass(), refuse(unix.EPERM), 0)...) // setting another process's limit can kill it
	}
	if abi == 0 {
		remove(unix.SYS_MOUNT, unix.SYS_FSOPEN) // a nested namespace could mount the kernel's settings anew
	}
	if truncates {
		// Landlock checks an open for writing, but O_TRUNC works without one.
		unwritten := func(flags uint32) filter {
			return choose(flags, unix.O_TRUNC|unix.O_ACCMODE, refuse(unix.EACCES), pass(), unix.O_TRUNC, unix.O_TRUNC|unix.O_ACCMODE)
		}
		on(unix.SYS_OPENAT, unwritten(2)...)
		if runtime.GOARCH == "amd64" {
			on(amd64Open, unwritten(1)...)
		}
		remove(unix.SYS_TRUNCATE, unix.SYS_OPENAT2)
	}
	program = append(program, pass())
	header := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	// Without SPEC_ALLOW, older kernels turn on slow defences against Spectre for a filtered process.
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&header))); errno != 0 {
		return errno
	}
	return nil
}

// choose returns instructions that end in then if the low 32 bits of an argument, masked, are among
// values. They end in otherwise if not.
func choose(argument, mask uint32, then, otherwise unix.SockFilter, values ...uint32) filter {
	program := filter{load(argumentsOffset + 8*argument), {Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: mask}}
	for i, value := range values {
		program = append(program, jump(unix.BPF_JEQ, value, len(values)-i, 0))
	}
	return slices.Concat(program, filter{otherwise, then})
}

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func jump(test uint16, value uint32, ifTrue, ifFalse int) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: uint8(ifTrue), Jf: uint8(ifFalse)}
}

func pass() unix.SockFilter { return unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW} }

func refuse(errno unix.Errno) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}
}
