package journal

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"hmz.local/core/internal/fsutil/filelock"
)

// ErrHeld says that a live process writes the journal, or is picking it up.
var ErrHeld = errors.New("the journal is held")

// Hold keeps anyone else from picking up the run in dir, until it is closed.
func Hold(dir string) (io.Closer, error) {
	return hold(filepath.Join(dir, FileName), os.O_RDONLY, false)
}

// hold locks the file itself, which unlike the epic's lock no child inherits.
func hold(path string, flag int, wait bool) (*os.File, error) {
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return nil, err
	}
	how := syscall.LOCK_EX
	if !wait {
		how |= syscall.LOCK_NB
	}
	if err = filelock.Take(file, filelock.Mode(how)); err == nil {
		return file, nil
	}
	file.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, ErrHeld
	}
	return nil, err
}
