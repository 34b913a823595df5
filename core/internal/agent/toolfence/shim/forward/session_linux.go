package forward

import "syscall"

// session returns the id of this process's session.
func session() int {
	id, _, _ := syscall.RawSyscall(syscall.SYS_GETSID, 0, 0, 0) // it cannot fail for this process
	return int(id)
}
