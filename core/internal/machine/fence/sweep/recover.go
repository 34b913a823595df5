package sweep

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/core/internal/fsutil/filelock"
)

// untoldSuffix ends the name of a file that lists what was undone with nobody there to hear of it.
const untoldSuffix = ".untold"

// Recover sweeps for the runs that were killed together with their standby. It returns
// what has been undone after any kill, and has not been told yet.
func Recover() (undone []Undone) {
	parent, err := recordsFolder()
	if err != nil {
		return nil
	}
	for _, path := range list(parent, "") {
		if filepath.Ext(path) == "" {
			sweepDead(path, syscall.LOCK_EX|syscall.LOCK_NB)
		}
	}
	for _, path := range list(parent, untoldSuffix) {
		var untold []Undone
		content, _ := os.ReadFile(path)
		if os.Remove(path) == nil && json.Unmarshal(content, &untold) == nil { // or another hmz tells it
			undone = append(undone, untold...)
		}
	}
	return undone
}

// sweepDead sweeps for the run whose records are in dir, if it gets their lock.
func sweepDead(dir string, how int) {
	lock, err := os.OpenFile(filepath.Join(dir, lockName), os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer lock.Close()
	if filelock.Take(lock, filelock.Mode(how)) != nil {
		return
	}
	left := slices.Concat(list(dir, busySuffix), list(dir, idleSuffix))
	if len(left) == 0 && how&syscall.LOCK_NB != 0 && isNew(lock) {
		return // its run is about to take the lock
	}
	if len(left) > 0 {
		// The kernel ends the rest of a namespace a moment after its first process has closed its files.
		time.Sleep(10 * time.Millisecond)
	}
	var sweeper Sweeper
	var undone []Undone
	for _, path := range left {
		if b := readRecord(path, []string{"/"}); b != nil {
			undone = append(undone, b.sweep(sweeper.find(&b.Scope))...)
		}
	}
	for i := range undone {
		undone[i].AfterKill = true
	}
	_ = leave(filepath.Dir(dir), undone) // the folders that were set aside still show it
	_ = os.RemoveAll(dir)
}

func isNew(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && time.Since(info.ModTime()) < time.Minute
}

func leave(parent string, undone []Undone) error {
	if len(undone) == 0 {
		return nil
	}
	content, err := json.Marshal(undone)
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(parent, rand.Text()+untoldSuffix), content, 0o600)
}
