package mirror

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// lease takes a write lease on a file. Until the file is closed, any other open of it waits, and sends
// this process SIGIO.
func lease(file *os.File) bool {
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
	return err == nil
}

// wanted reports whether an open waits for a leased file.
func wanted(file *os.File) bool {
	held, _ := unix.FcntlInt(file.Fd(), unix.F_GETLEASE, 0)
	return held != unix.F_WRLCK
}

// setMtime is futimens, which keeps the nanoseconds that unix.Futimes would drop.
func setMtime(file *os.File, mtime int64) error {
	times := [2]unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(mtime)}
	if _, _, errno := unix.Syscall6(unix.SYS_UTIMENSAT, file.Fd(), 0, uintptr(unsafe.Pointer(&times)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
