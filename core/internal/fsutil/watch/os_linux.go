package watch

import (
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"
)

// IsLocal reports whether an open file lies on a file system whose ctimes come from this machine's clock,
// and are never out of date. Those of a network or of FUSE may be neither.
func IsLocal(fd int) bool {
	kind := fileSystem(fd)
	return kind == unix.OVERLAYFS_SUPER_MAGIC || isDisk(kind)
}

// HasEvents reports whether the kernel tells of changes in an open folder. An overlay's layers can change without it.
func HasEvents(fd int) bool { return isDisk(fileSystem(fd)) }

func fileSystem(fd int) uint32 {
	var system unix.Statfs_t
	if unix.Fstatfs(fd, &system) != nil {
		return 0
	}
	return uint32(system.Type)
}

func isDisk(kind uint32) bool {
	const zfs = 0x2fc12fc1
	switch kind {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC, unix.TMPFS_MAGIC, zfs:
		return true
	}
	return false
}

// A Queue collects inotify events, which it reads only when they are asked for. The kernel queues
// an event before the write returns, so no finished write can be missed.
type Queue struct {
	fd     int // negative once it is closed, or if the user has no inotify instance left
	events []byte
}

// NewQueue returns a Queue that watches nothing yet. The caller closes it.
func NewQueue() *Queue {
	fd, _ := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC) // after a failure, Add and Drain fail too
	return &Queue{fd, make([]byte, 64<<10)}
}

// Add watches the entries of a folder, and returns the ID that their events carry.
func (q *Queue) Add(folder string) (id int, err error) {
	const mask = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE |
		unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW | unix.IN_EXCL_UNLINK
	return unix.InotifyAddWatch(q.fd, folder, mask)
}

// Remove ends a watch.
func (q *Queue) Remove(id int) {
	_, _ = unix.InotifyRmWatch(q.fd, uint32(id)) // it fails if the folder has gone, and the watch with it
}

// Drain passes on the events that wait, and reports whether none was lost.
func (q *Queue) Drain(each func(Event)) (complete bool) {
	for complete = true; ; {
		n, err := unix.Read(q.fd, q.events)
		if err != nil {
			return complete && errors.Is(err, unix.EAGAIN)
		}
		for rest := q.events[:n]; len(rest) > 0; {
			id, mask := int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:])
			size := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			name := unix.ByteSliceToString(rest[unix.SizeofInotifyEvent:size])
			rest = rest[size:]
			if mask&unix.IN_Q_OVERFLOW != 0 {
				complete = false
				continue
			}
			each(Event{ID: int(id), Name: name, IsFolder: mask&unix.IN_ISDIR != 0, IsLast: mask&unix.IN_IGNORED != 0})
		}
	}
}

// Close gives all the watches back to the user.
func (q *Queue) Close() {
	if q.fd >= 0 {
		unix.Close(q.fd)
		q.fd = -1
	}
}
