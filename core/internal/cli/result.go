package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"hmz.local/core/internal/event"
)

// A resultFile is where --result puts the closing object.
type resultFile struct {
	path   string // as typed; "" for none
	write  func(object []byte) error
	target string // the regular file that is replaced; "" for a stream
}

// openResult checks that path can be written, and leaves nothing there for an
// agent to find.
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

func (s Streams) resultWriter(path string) (write func([]byte) error, target string, err error) {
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
			return func(object []byte) error {
				_, err := guarded(stream, escapeControls).Write(object)
				return err
			}, "", nil
		}
	}
	if err := unix.Access(path, unix.W_OK); err != nil {
		return nil, "", err
	}
	if !info.Mode().IsRegular() || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/") {
		return func(object []byte) error { return appendTo(path, object) }, "", nil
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
func replacing(path string) (func([]byte) error, string, error) {
	beside := renameio.WithTempDir(filepath.Dir(path))
	trial, err := renameio.NewPendingFile(path, beside)
	if err != nil {
		return nil, "", err
	}
	return func(object []byte) error { return renameio.WriteFile(path, object, 0o666, beside) }, path, trial.Cleanup()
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
	var object bytes.Buffer
	err := event.NewEncoder(&object, epic, event.Public).Write([]event.Event{ended})
	if err == nil {
		err = r.write(object.Bytes())
	}
	return resultError(r.path, err)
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

// lasting returns the file's whole path, for a process that has none of this one's streams.
func (r resultFile) lasting() (string, error) {
	if r.path == "" {
		return "", nil
	} else if r.target == "" {
		return "", fmt.Errorf("a detached run cannot write --result to %s; name a regular file", r.path)
	}
	return filepath.Abs(r.target)
}
