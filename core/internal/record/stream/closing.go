package stream

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"hmz.local/core/internal/record/event"
)

// Closing returns the closing object of a run for the program that started it. Unlike
// the one that is shown, it has the value that the flow really gave.
func Closing(epic string, ended event.Event) []byte {
	ending := *ended.Ending
	ending.Value = ending.Returned()
	ended.Ending = &ending
	var object bytes.Buffer
	_ = event.NewEncoder(&object, epic, event.Public).Write([]event.Event{ended}) // a buffer cannot fail
	return object.Bytes()
}

// SaveClosing replaces a file with [Closing]. If the object holds a secret, only the owner can read the file.
func SaveClosing(path, epic string, ended event.Event) error {
	mode := fs.FileMode(0o666)
	if ended.Ending.TrueValue != nil {
		mode = 0o600
		// A file that is replaced passes its mode on.
		if err := os.Chmod(path, mode); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return renameio.WriteFile(path, Closing(epic, ended), mode, renameio.WithTempDir(filepath.Dir(path)))
}
