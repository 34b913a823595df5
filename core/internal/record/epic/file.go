package epic

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"

	"hmz.local/core/internal/fsutil/filelock"
)

// A lineFile is a file that grows by whole lines only.
type lineFile struct {
	file *os.File
	size int64
}

// Write appends lines. Of a write that fails part way, as on a full disk, it
// keeps the lines that arrived whole.
func (f *lineFile) Write(lines []byte) (int, error) {
	n, err := f.file.Write(lines)
	if err != nil {
		n = bytes.LastIndexByte(lines[:n], '\n') + 1
	}
	f.size += int64(n)
	if err != nil {
		_, seekErr := f.file.Seek(f.size, io.SeekStart)
		err = errors.Join(err, seekErr, f.file.Truncate(f.size))
	}
	return n, err
}

func createFile(dir, name string) (*os.File, error) {
	return os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

// IsHeld reports whether any process of the run in dir is alive. It tries a shared
// lock, so that two callers that check at once do not mistake each other for the run.
func IsHeld(dir string) bool {
	file, err := os.Open(filepath.Join(dir, heldFile))
	if err != nil {
		return false
	}
	defer file.Close()
	return errors.Is(filelock.Try(file, filelock.Shared), filelock.ErrHeld)
}
