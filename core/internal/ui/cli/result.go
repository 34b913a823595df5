package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/record/stream"
)

// A resultFile is where --result puts the closing object.
type resultFile struct {
	path   string // as typed; "" for none
	write  resultWriter
	target string // the regular file that is replaced; "" for a stream
}

type resultWriter func(epic string, ended event.Event) error

// openResult checks that path can be written. It creates nothing yet, since an
// agent might find the file in its workspace.
func (s Streams) openResult(path string) (resultFile, error) {
	if path == "" {
		return resultFile{}, nil
	}
	write, target, err := s.resultWriter(path)
	if err != nil {
		return resultFile{}, resultError(path, err)
	}
	return resultFile{path: path, write: write, target: target}, nil
}

func (s Streams) resultWriter(path string) (write resultWriter, target string, err error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !strings.HasSuffix(path, "/"):
		return replacing(path)
	case err != nil:
		return nil, "", err
	case info.IsDir():
		return nil, "", unix.EISDIR
	}
	for _, stream := range []io.Writer{s.Out, s.Err} {
		if isFile(stream, info) { // to replace it would lose the run's output
			return func(epic string, ended event.Event) error { // a person sees this, so secrets stay masked
				return event.NewEncoder(guarded(stream, escapeControls), epic, event.Public).Write([]event.Event{ended})
			}, "", nil
		}
	}
	if err := unix.Access(path, unix.W_OK); err != nil {
		return nil, "", err
	}
	if !info.Mode().IsRegular() || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/") {
		return func(epic string, ended event.Event) error {
			if info.Mode()&fs.ModeCharDevice != 0 { // mask secrets on a terminal
				ending := *ended.Ending
				ending.TrueValue = nil
				ended.Ending = &ending
			}
			return appendTo(path, stream.Closing(epic, ended))
		}, "", nil
	}
	target, err = filepath.EvalSymlinks(path)
	if err != nil {
		return nil, "", err
	}
	return replacing(target)
}

func isFile(stream io.Writer, want fs.FileInfo) bool {
	file, ok := stream.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && os.SameFile(info, want)
}

// replacing returns a function that replaces a file in one step, and its path.
func replacing(path string) (resultWriter, string, error) {
	trial, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return nil, "", err
	}
	return func(epic string, ended event.Event) error { return stream.SaveClosing(path, epic, ended) }, path, trial.Cleanup()
}

func appendTo(path string, object []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(object)
	return errors.Join(err, file.Close())
}

func (r resultFile) save(epic string, ended event.Event) error {
	if r.write == nil {
		return nil
	}
	return resultError(r.path, r.write(epic, ended))
}

func resultError(path string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err // its path is a temporary file's
	}
	return fmt.Errorf("cannot write --result %s: %w", path, err)
}

// detachedPath returns the file's absolute path for a detached run, which cannot write to this process's streams.
func (r resultFile) detachedPath() (string, error) {
	if r.path == "" {
		return "", nil
	} else if r.target == "" {
		return "", fmt.Errorf("a detached run cannot write --result to %s; name a regular file", r.path)
	}
	return filepath.Abs(r.target)
}
