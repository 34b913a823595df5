package epic

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const diffsFolder = "diffs"

func diffPath(dir string, step int) string {
	return filepath.Join(dir, diffsFolder, strconv.Itoa(step)+".patch")
}

// Diff records what the turn with that [event.Event.Step] changed.
func (w *Writer) Diff(step int, patch []byte) error {
	if err := os.MkdirAll(filepath.Join(w.dir, diffsFolder), 0o700); err != nil {
		return err
	}
	return os.WriteFile(diffPath(w.dir, step), patch, 0o600)
}

// Diff returns a turn's patch. For one that changed nothing, the error is [os.ErrNotExist].
func (s Summary) Diff(step int) (patch []byte, err error) { return os.ReadFile(diffPath(s.Dir, step)) }

// Diffs returns the steps that have a patch, in order.
func (s Summary) Diffs() []int {
	entries, _ := os.ReadDir(filepath.Join(s.Dir, diffsFolder)) // most epics have none
	steps := []int{}
	for _, entry := range entries {
		if step, err := strconv.Atoi(strings.TrimSuffix(entry.Name(), ".patch")); err == nil {
			steps = append(steps, step)
		}
	}
	slices.Sort(steps)
	return steps
}
