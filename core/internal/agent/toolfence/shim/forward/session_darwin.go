package forward

import "syscall"

// session returns the id of this process's session.
func session() int {
	id, _ := syscall.Getsid(0) // it cannot fail for this process
	return id
}
