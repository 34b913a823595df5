package mirror

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/core/internal/fsutil/filelock"
	"hmz.local/sdk/plugin/failure"
)

// A record says that a folder is a target's mirror.
type record struct {
	Shadow string `json:"shadow"`
	Target string `json:"target"`
	Inode  uint64 `json:"inode"` // tells it from a folder that was made later at its path
}

// A claim is the lock on a mirror's folder, which lasts until this process ends.
type claim struct {
	record
	stem string // the path of the record, the lock and the base, less the extension
	lock *os.File
	ours bool // the record was there already
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:16] }

func claimFolder(c call) (*claim, error) {
	if c.Dir != "" {
		return claimAt(c.Dir, c)
	}
	home, err := paths.Home()
	if err != nil {
		return nil, err
	}
	first := filepath.Join(home, "envs", "mirrors", "anchored", digest(c.Target))
	dir := first
	for n := 2; ; n++ {
		held, err := claimAt(dir, c)
		if failure.KindOf(err) != failure.Contended {
			return held, err
		}
		dir = fmt.Sprintf("%s-%d", first, n)
	}
}

func recordsFolder() (string, error) {
	return paths.Expand(cmp.Or(os.Getenv("HUMANIZE_SHADOWS"), "~/.cache/humanize/shadows"))
}

func claimAt(dir string, c call) (*claim, error) {
	records, err := recordsFolder()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.MkdirAll(records, 0o700), os.MkdirAll(dir, 0o700)); err != nil {
		return nil, fmt.Errorf("making the mirror: %w", err)
	}
	if dir, err = paths.Workspace(dir); err != nil {
		return nil, err
	}
	held := &claim{record: record{Shadow: dir, Target: c.Target}, stem: filepath.Join(records, digest(dir))}
	held.lock, err = tryLock(held.stem)
	if errors.Is(err, ErrOpen) {
		return nil, failure.New(failure.Contended, "another run is using the mirror %s; wait for it, or name another folder", dir)
	}
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil { // whoever had the lock may have removed it
		return nil, fmt.Errorf("making the mirror: %w", err)
	}
	held.Inode = identify(dir).Inode
	var found record
	text, _ := os.ReadFile(held.stem + ".json") // a record that cannot be read is none
	held.ours = json.Unmarshal(text, &found) == nil && found == held.record
	files, err := os.ReadDir(dir)
	if err != nil || held.ours || c.Force || len(files) == 0 {
		return held, err
	}
	what := "is not a mirror"
	if found.Target != "" && found.Target != c.Target {
		what = "is the mirror of " + found.Target
	}
	return nil, failure.New(failure.Denied, "%s has files and %s; name an empty folder, or pass --force to merge its files into the target", dir, what)
}

// saved is what a mirror remembers from one opening to the next.
type saved struct {
	Base   map[string]pair
	Hollow []change // files that do not hold their content
}

// adopt writes the record if it is new, and otherwise returns what was saved. Starting without a base
// loses nothing, since files that both ends have are then compared.
func (c *claim) adopt() (saved, error) {
	if c.ours {
		return readBase(c.stem), nil
	}
	os.Remove(c.stem + ".base")
	text, _ := json.Marshal(c.record)
	return saved{}, atomicfile.Write(c.stem+".json", append(text, '\n'), 0o600)
}

func readBase(stem string) (s saved) {
	if file, err := os.Open(stem + ".base"); err == nil {
		defer file.Close()
		if gob.NewDecoder(bufio.NewReader(file)).Decode(&s) != nil {
			return saved{}
		}
	}
	return s
}

func (c *claim) save(s saved) error {
	var content bytes.Buffer
	if err := gob.NewEncoder(&content).Encode(s); err != nil {
		return err
	}
	return atomicfile.Write(c.stem+".base", content.Bytes(), 0o600)
}

// discard removes the base first, so that a folder which is half gone is fetched again.
func (c *claim) discard() error {
	os.Remove(c.stem + ".base")
	if err := os.RemoveAll(c.Shadow); err != nil {
		return err
	}
	return os.Remove(c.stem + ".json")
}

// An Idle is a mirror's folder, seen from outside any run.
type Idle struct{ dir, stem string }

// IdleAt returns the mirror at dir, which must be a path without symbolic links.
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
			now.Link, _ = os.Readlink(path) // if this fails, the link counts as changed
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
	lock, err := tryLock(m.stem)
	if err != nil {
		return nil, err
	}
	return func() { lock.Close() }, nil
}

// tryLock takes the lock of the mirror whose record is at stem. It fails with [ErrOpen] if that is held.
func tryLock(stem string) (*os.File, error) {
	lock, err := filelock.Open(stem + ".lock")
	if err != nil {
		return nil, err
	}
	if err := filelock.Try(lock, filelock.Exclusive); err != nil {
		lock.Close()
		if errors.Is(err, filelock.ErrHeld) {
			err = ErrOpen
		}
		return nil, err
	}
	return lock, nil
}

// ErrOpen reports a mirror that is in use.
var ErrOpen = errors.New("the mirror is open")

// Forget deletes the record of a folder that has been removed while it was held. It ignores errors: a
// leftover record is harmless, since a new folder at that path has none of the files in its base.
func (m Idle) Forget() {
	os.Remove(m.stem + ".base")
	os.Remove(m.stem + ".json")
}
