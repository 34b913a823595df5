// Package safefile looks at files that an agent may have tampered with. It reads only regular files, and
// only so much of them, so that a named pipe or a device in a file's place cannot hold hmz up.
//
// The flags of [Start] and [Whole] are added to those of the open: 0, or [NoFollow].
package safefile

import (
	"io"
	"os"
	"syscall"
)

// NoFollow refuses a file that is a symbolic link.
const NoFollow = syscall.O_NOFOLLOW

// Start returns the first limit bytes of a file, or nil if it cannot be opened.
func Start(path string, flags int, limit int64) []byte {
	file, _ := open(path, flags)
	if file == nil {
		return nil
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, limit))
	return content
}

// Whole returns all of a file, or nil if it cannot be read or is longer than limit.
func Whole(path string, flags int, limit int64) []byte {
	file, size := open(path, flags)
	if file == nil {
		return nil
	}
	defer file.Close()
	if size > limit {
		return nil
	}
	content, err := io.ReadAll(io.LimitReader(file, limit+1))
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

func open(path string, flags int) (file *os.File, size int64) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|flags, 0)
	if err != nil {
		return nil, 0
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, 0
	}
	return file, info.Size()
}
