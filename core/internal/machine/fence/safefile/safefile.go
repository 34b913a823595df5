// Package safefile looks at files that an agent may have tampered with. It reads only regular files, and
// only so much of them, so that a named pipe or a device in a file's place cannot hold hmz up.
//
// The flags of [Start] and [Whole] are added to those of the open: 0, or [NoFollow].
package safefile

import (
	"bytes"
	"errors"
	"io"
	"os"
	"syscall"
)

// NoFollow refuses a file that is a symbolic link.
const NoFollow = syscall.O_NOFOLLOW

// Start returns the first limit bytes of a file, or nil if it cannot be opened.
func Start(path string, flags int, limit int64) []byte {
	content, _ := read(path, flags, limit, true)
	return content
}

// Whole returns all of a file, or nil if it cannot be read or is longer than limit.
func Whole(path string, flags int, limit int64) []byte {
	content, err := read(path, flags, limit+1, false)
	if err != nil || int64(len(content)) > limit { // it may have grown
		return nil
	}
	return content
}

// Exists reports whether anything is at path, even a link that leads nowhere.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// IsDir reports whether path is a folder, and not a link to one.
func IsDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// read returns up to limit bytes of a regular file. Unless mayCut is set, it reads none of one that has as many. It
// does without an [os.File], which costs more than the reading of the many small files in a plan.
func read(path string, flags int, limit int64, mayCut bool) ([]byte, error) {
	fd, err := retry(func() (int, error) {
		return syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC|flags, 0)
	})
	if err != nil {
		return nil, err
	}
	defer syscall.Close(fd)
	var stat syscall.Stat_t
	if _, err := retry(func() (int, error) { return 0, syscall.Fstat(fd, &stat) }); err != nil {
		return nil, err
	}
	if stat.Mode&syscall.S_IFMT != syscall.S_IFREG || !mayCut && stat.Size >= limit {
		return nil, os.ErrInvalid
	}
	var content bytes.Buffer
	content.Grow(int(min(stat.Size, limit)) + bytes.MinRead)
	_, err = content.ReadFrom(io.LimitReader(descriptor(fd), limit))
	return content.Bytes(), err
}

type descriptor int

func (fd descriptor) Read(buffer []byte) (int, error) {
	n, err := retry(func() (int, error) { return syscall.Read(int(fd), buffer) })
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return max(n, 0), err
}

func retry(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, syscall.EINTR) {
			return n, err
		}
	}
}
