package mirror

import (
	"encoding/binary"
	"errors"
	"os"
	"path"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A watcher collects inotify events, which it reads only when changes are asked for. The kernel queues
// an event before the write returns, so no finished write can be missed.
type watcher struct {
	fd      int // negative once watching has failed
	folders map[int32]string
	events  []byte
}

func newWatcher() *watcher {
	fd, _ := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	return &watcher{fd, map[int32]string{}, make([]byte, 64<<10)}
}

func (w *watcher) add(root, name string) {
	if w.fd < 0 {
		return
	}
	const mask = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE |
		unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW | unix.IN_EXCL_UNLINK
	id, err := unix.InotifyAddWatch(w.fd, path.Join(root, name), mask)
	if err == nil {
		w.folders[int32(id)] = name
	} else if name == "." || unlessUnreadable(err) != nil {
		unix.Close(w.fd) // out of watches: give them all back to the user, and scan everything from now on
		w.fd = -1
	}
}

// drain adds the names that have changed, and reports whether those are all.
func (w *watcher) drain(suspects map[string]bool) (complete bool) {
	for complete = true; ; {
		n, err := unix.Read(w.fd, w.events)
		if err != nil {
			return complete && errors.Is(err, unix.EAGAIN)
		}
		for rest := w.events[:n]; len(rest) > 0; {
			id, mask := int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:])
			size := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			base := unix.ByteSliceToString(rest[unix.SizeofInotifyEvent:size])
			rest = rest[size:]
			switch parent, known := w.folders[id]; {
			case mask&unix.IN_Q_OVERFLOW != 0:
				complete = false
			case mask&unix.IN_IGNORED != 0:
				delete(w.folders, id)
			case known && base != "":
				name := path.Join(parent, base)
				suspects[name] = suspects[name] || mask&unix.IN_ISDIR != 0
			}
		}
	}
}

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
