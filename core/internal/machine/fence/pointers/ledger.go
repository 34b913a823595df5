package pointers

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/machine/fence"
)

// A Ledger records each project's pointers as they were when hmz first saw the project. An entry never changes,
// because a pointer that appears later may be an agent's, even if it came by a merge or a checkout.
type Ledger struct {
	Dir string // the folder of the entries, which no agent can write
	// ReadOnly makes the ledger search a new project without recording it.
	ReadOnly bool
}

// A Project is a folder, with the other names that its content goes by.
type Project struct {
	Dir string
	// Aliases are other names whose entries count for the project too, such as the URL that it was cloned from.
	Aliases []string
}

// Believed returns the pointers that a project had when it was first seen, and still has.
func (l Ledger) Believed(project Project) ([]Pointer, error) {
	all, err := l.Record(project)
	now := map[string][]string{}
	return slices.DeleteFunc(all, func(pointer Pointer) bool {
		if _, known := now[pointer.From]; !known {
			now[pointer.From] = Targets(filepath.Join(project.Dir, pointer.From))
		}
		return !slices.Contains(now[pointer.From], pointer.To)
	}), err
}

// Record returns a project's entry, and makes one if it has none. It must be called before any agent
// can write in the project.
func (l Ledger) Record(project Project) ([]Pointer, error) {
	if found, isRecorded := l.read(project.Dir); isRecorded {
		return found, nil
	}
	names := append(namesOf(project.Dir), project.Aliases...)
	found := l.discover(project)
	if l.ReadOnly {
		return found, nil
	}
	if err := l.write(names, found); err != nil {
		return nil, fmt.Errorf("cannot record what %s points at: %w", project.Dir, err)
	}
	found, _ = l.read(project.Dir) // another run may have been quicker
	return found, nil
}

// Covers reports whether dir lies in a project that has an entry.
func (l Ledger) Covers(dir string) bool {
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if _, isRecorded := l.read(namesOf(dir)...); isRecorded {
			return true
		}
	}
	return false
}

// namesOf returns the names of a folder's entry: its path, and an identity that survives a move.
func namesOf(dir string) []string { return []string{dir, paths.Identity(dir)} }

// discover takes the pointers from an entry that covers the project, or else searches it.
func (l Ledger) discover(project Project) []Pointer {
	dir := project.Dir
	if found, isRecorded := l.read(namesOf(dir)...); isRecorded {
		return found
	}
	for above := filepath.Dir(dir); above != "/"; above = filepath.Dir(above) {
		if found, isRecorded := l.read(namesOf(above)...); isRecorded {
			return narrowed(found, above, dir)
		}
	}
	if found, isRecorded := l.read(project.Aliases...); isRecorded { // aliases come last, since an agent that worked in a folder above could have chosen them
		return found
	}
	s := &search{top: dir, recorded: func(inner string) ([]Pointer, bool) { return l.read(namesOf(inner)...) }}
	return s.run()
}

// narrowed returns those of an outer folder's pointers that lie in an inner one.
func narrowed(all []Pointer, outer, inner string) (kept []Pointer) {
	for _, pointer := range all {
		file := filepath.Join(outer, pointer.From)
		if from, err := filepath.Rel(inner, file); err == nil && fence.Within(file, inner) {
			kept = append(kept, Pointer{from, pointer.To})
		}
	}
	return kept
}

func (l Ledger) fileOf(name string) string {
	return filepath.Join(l.Dir, fmt.Sprintf("%.12x.json", sha256.Sum256([]byte(name))))
}

// read returns the entry of the first name that has one. A damaged entry counts as one without pointers.
func (l Ledger) read(names ...string) (found []Pointer, isRecorded bool) {
	for _, name := range names {
		text, err := os.ReadFile(l.fileOf(name))
		if name == "" || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if json.Unmarshal(text, &found) != nil {
			return nil, true
		}
		return found, true
	}
	return nil, false
}

// write gives each name an entry, unless it has one.
func (l Ledger) write(names []string, found []Pointer) error {
	if err := os.MkdirAll(l.Dir, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(l.Dir, ".draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(json.NewEncoder(draft).Encode(found), draft.Close()); err != nil {
		return err
	}
	for _, name := range slices.Backward(names) { // the path goes last, since Record takes its entry to mean that all are written
		if name == "" {
			continue
		}
		if err := linkOnce(draft.Name(), l.fileOf(name)); err != nil {
			return err
		}
	}
	return nil
}

// linkOnce makes a hard link, unless to exists. On a file system without hard links, it copies.
func linkOnce(from, to string) error {
	err := os.Link(from, to)
	if err == nil || errors.Is(err, fs.ErrExist) {
		return nil
	}
	text, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}
