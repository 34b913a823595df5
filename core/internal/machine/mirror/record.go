package mirror

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/sdk/plugin/failure"
)

// A record says that a folder is a target's mirror.
type record struct {
	Shadow string `json:"shadow"`
	Target string `json:"target"`
	Inode  uint64 `json:"inode"` // tells it from a folder that was made later at its path
}

// A claim is the hold on a folder, until this process ends.
type claim struct {
	record
	stem string // the path of the record, the lock and the base, less the extension
	lock *flock.Flock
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
	for dir, n := first, 2; ; dir, n = fmt.Sprintf("%s-%d", first, n), n+1 {
		if held, err := claimAt(dir, c); err == nil || failure.KindOf(err) != failure.Contended {
			return held, err
		}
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
	held.lock = flock.New(held.stem + ".lock")
	if locked, err := held.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, failure.New(failure.Contended, "another run is using the mirror %s; wait for it, or name another folder", dir)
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

// adopt writes the record if it is new, and otherwise returns what was saved.
// Without a base nothing is lost: files on both sides are compared.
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
	file, err := renameio.NewPendingFile(c.stem+".base", renameio.WithTempDir(filepath.Dir(c.stem)))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // it has nothing to do after a success
	if err := gob.NewEncoder(file).Encode(s); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// discard removes the base first, so that a folder which is half gone is fetched again.
func (c *claim) discard() error {
	os.Remove(c.stem + ".base")
	if err := os.RemoveAll(c.Shadow); err != nil {
		return err
	}
	return os.Remove(c.stem + ".json")
}
