package mirror

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// An Idle is a mirror's folder, seen from outside any run.
type Idle struct{ dir, stem string }

// IdleAt takes a path without symbolic links.
func IdleAt(dir string) (Idle, error) {
	records, err := recordsFolder()
	return Idle{dir, filepath.Join(records, digest(dir))}, err
}

// Unsent says what the folder holds that its target may lack, or returns "".
func (m Idle) Unsent() (what string, err error) {
	last := readBase(m.stem)
	hollow := map[string]stamp{}
	for _, c := range last.Hollow {
		hollow[c.Name] = c.Stamp
	}
	err = filepath.WalkDir(m.dir, func(path string, _ fs.DirEntry, err error) error {
		name, inside := strings.CutPrefix(path, m.dir+"/")
		if err != nil || !inside || isPart(name) {
			return err
		}
		var stat unix.Stat_t
		if err := unix.Lstat(path, &stat); err != nil {
			return err
		}
		now := stampOf(name, &stat)
		if now.Kind == symlink {
			now.Link, _ = os.Readlink(path) // "" differs from the base
		}
		switch {
		case strings.Contains(name, conflictMark):
			what = fmt.Sprintf("it holds the conflict copy %q", name)
		case now != last.Base[name].Here && now.Kind != absent && !now.sameContent(hollow[name]):
			what = fmt.Sprintf("%q may not have reached the target; the next run there sends it", name)
		default:
			return nil
		}
		return filepath.SkipAll
	})
	return what, err
}

// Hold keeps runs from the folder until release. It fails with [ErrOpen] while one has it.
func (m Idle) Hold() (release func(), err error) {
	if err := os.MkdirAll(filepath.Dir(m.stem), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(m.stem + ".lock")
	if locked, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, ErrOpen
	}
	return func() { _ = lock.Close() }, nil
}

// ErrOpen reports a mirror that is in use.
var ErrOpen = errors.New("the mirror is open")

// Forget deletes the record of a held folder that has gone. One that stays is
// harmless: a folder made there later has none of the files in its base.
func (m Idle) Forget() {
	os.Remove(m.stem + ".base")
	os.Remove(m.stem + ".json")
}
