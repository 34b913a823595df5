package sweep

import (
	"bufio"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/filelock"
)

// The names in a run's folder of records.
const (
	lockName   = "lock"
	busySuffix = ".busy"
	idleSuffix = ".idle"
)

// records keeps the baselines of one run's processes on the disk, for the sweep after a
// kill, and for other runs in the same folders.
type records struct {
	dir     string
	lock    *os.File
	standby *exec.Cmd
	count   int
}

// recordsFolder holds a folder for each run. A home may be shared among machines, whose paths are not.
func recordsFolder() (string, error) {
	home, err := paths.Home()
	if err != nil || !canWrite(home) {
		home, err = paths.Machine()
	}
	host, _ := os.Hostname()
	return filepath.Join(home, "sweeps", paths.Key(host)), err
}

func canWrite(dir string) bool {
	const write = 2
	err := syscall.Access(dir, write)
	if errors.Is(err, syscall.ENOENT) {
		return canWrite(filepath.Dir(dir))
	}
	return err == nil
}

func openRecords(held *os.File, sequel Sequel) (_ *records, err error) {
	parent, err := recordsFolder()
	if err != nil {
		return nil, err
	}
	r := &records{dir: filepath.Join(parent, strings.ToLower(rand.Text()[:10]))}
	defer func() {
		if err != nil {
			r.close()
			err = cannotRecord(err)
		}
	}()
	if err := os.MkdirAll(r.dir, 0o700); err != nil {
		return nil, err
	}
	r.lock, err = os.OpenFile(filepath.Join(r.dir, lockName), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := filelock.Take(r.lock, syscall.LOCK_EX); err != nil {
		return nil, err
	}
	r.standby, err = startStandby(r.dir, held, sequel)
	if err != nil {
		return nil, err
	}
	return r, nil
}

func cannotRecord(err error) error {
	return fmt.Errorf("cannot note how hooks and settings are, to undo changes to them: %w", err)
}

func (r *records) close() {
	if r.standby != nil {
		_ = r.standby.Process.Kill()
		_ = r.standby.Wait()
	}
	if len(list(r.dir, busySuffix)) == 0 { // or the next hmz sweeps for it
		_ = os.RemoveAll(r.dir)
	}
	r.lock.Close()
}

// add writes the places of a baseline first, so that a reader can stop there.
func (r *records) add(b *baseline) (path string, err error) {
	r.count++
	path = filepath.Join(r.dir, fmt.Sprintf("%08d", r.count))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", cannotRecord(err)
	}
	buffer := bufio.NewWriter(file)
	encoder := gob.NewEncoder(buffer)
	err = errors.Join(encoder.Encode(b.Scope.places()), encoder.Encode(b), buffer.Flush(), file.Close())
	if err == nil {
		err = os.Rename(path, path+busySuffix)
	}
	if err != nil {
		r.remove(path)
		return "", cannotRecord(err)
	}
	return path + busySuffix, nil
}

func (r *records) remove(path string) {
	if path != "" {
		_ = os.Remove(path) // the folder goes when the run ends
	}
}

// markIdle returns the new path of a record.
func markIdle(path string, idle bool) string {
	marked := strings.TrimSuffix(path, filepath.Ext(path)) + busySuffix
	if idle {
		marked = strings.TrimSuffix(marked, busySuffix) + idleSuffix
	}
	if marked == path || os.Rename(path, marked) != nil {
		return path
	}
	return marked
}

// ofOtherRuns returns the baselines of their processes that are at work in any of places.
func (r *records) ofOtherRuns(places []string) (baselines []*baseline) {
	for _, dir := range list(filepath.Dir(r.dir), "") {
		if dir == r.dir {
			continue
		}
		for _, path := range list(dir, busySuffix) {
			if b := readRecord(path, places); b != nil {
				baselines = append(baselines, b)
			}
		}
	}
	return baselines
}

// readRecord returns nil if the record has gone, is not whole, or has to do with none of places.
func readRecord(path string, places []string) *baseline {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	var theirs []string
	var b baseline
	decoder := gob.NewDecoder(file)
	if decoder.Decode(&theirs) != nil || !overlap(places, theirs) || decoder.Decode(&b) != nil {
		return nil
	}
	return &b
}

// list returns the paths in dir that end in suffix, in order.
func list(dir, suffix string) (found []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), suffix) {
			found = append(found, filepath.Join(dir, entry.Name()))
		}
	}
	return found
}
