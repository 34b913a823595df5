package sweep

import (
	"bufio"
	"crypto/rand"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/core/internal/fsutil/filelock"
)

// The names in a run's folder of records. A record's suffix says whether its process is busy or idle.
const (
	lockName   = "lock"
	busySuffix = ".busy"
	idleSuffix = ".idle"
)

// records keeps the baselines of one run's processes on the disk. They are read by the sweep after a
// kill, and by other runs that work in the same folders.
type records struct {
	dir     string
	lock    *os.File
	standby *exec.Cmd
	count   int
}

// recordsFolder returns the folder that has the records of each run. It is per host, since machines
// may share a home but not their other paths.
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
	if err := filelock.Take(r.lock, filelock.Exclusive); err != nil {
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
	if len(list(r.dir, busySuffix)) == 0 { // otherwise the records stay, for the next hmz to sweep by
		_ = os.RemoveAll(r.dir)
	}
	r.lock.Close()
}

// add stores a baseline. It writes the scope's folders first, so that a reader who works elsewhere can stop there.
func (r *records) add(b *baseline) (path string, err error) {
	r.count++
	path = filepath.Join(r.dir, fmt.Sprintf("%08d", r.count))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", cannotRecord(err)
	}
	buffer := bufio.NewWriter(file)
	encoder := gob.NewEncoder(buffer)
	err = errors.Join(encoder.Encode(b.Scope.folders()), encoder.Encode(b), buffer.Flush(), file.Close())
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
		_ = os.Remove(path) // if this fails, it is removed with the folder when the run ends
	}
}

// markIdle renames a record to mark it idle or busy, and returns its new path.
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

// ofOtherRuns returns the baselines of other runs' busy processes that guard anything in folders.
func (r *records) ofOtherRuns(folders []string) (baselines []*baseline) {
	for _, dir := range list(filepath.Dir(r.dir), "") {
		if dir == r.dir {
			continue
		}
		for _, path := range list(dir, busySuffix) {
			if b := readRecord(path, folders); b != nil {
				baselines = append(baselines, b)
			}
		}
	}
	return baselines
}

// readRecord returns nil if the record is gone, is damaged, or guards nothing in folders.
func readRecord(path string, folders []string) *baseline {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	var theirs []string
	var b baseline
	decoder := gob.NewDecoder(file)
	if decoder.Decode(&theirs) != nil || !overlap(folders, theirs) || decoder.Decode(&b) != nil {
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

// untoldSuffix marks a file that lists what was undone while no run was there to tell the user.
const untoldSuffix = ".untold"

// Recover sweeps for the runs that were killed together with their standby process. It returns all
// that has been undone after any kill, and that the user has not been told yet.
func Recover() (undone []Undone) {
	parent, err := recordsFolder()
	if err != nil {
		return nil
	}
	for _, path := range list(parent, "") {
		if filepath.Ext(path) == "" {
			sweepDead(path, false)
		}
	}
	for _, path := range list(parent, untoldSuffix) {
		var untold []Undone
		content, _ := os.ReadFile(path)
		if os.Remove(path) == nil && json.Unmarshal(content, &untold) == nil { // whichever hmz removes the file tells the user
			undone = append(undone, untold...)
		}
	}
	return undone
}

// sweepDead sweeps for the run whose records are in dir, once it has their lock, which means that the
// run is dead. Unless wait is set, it returns at once if the lock is held.
func sweepDead(dir string, wait bool) {
	lock, err := os.OpenFile(filepath.Join(dir, lockName), os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer lock.Close()
	take := filelock.Try
	if wait {
		take = filelock.Take
	}
	if take(lock, filelock.Exclusive) != nil {
		return
	}
	left := slices.Concat(list(dir, busySuffix), list(dir, idleSuffix))
	if len(left) == 0 && !wait && isNew(lock) {
		return // its run is about to take the lock
	}
	if len(left) > 0 {
		// The lock is free once a namespace's first process has closed its files, but the kernel ends its
		// other processes a moment later.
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
	_ = leave(filepath.Dir(dir), undone) // if this fails, the set-aside folders still show what happened
	_ = os.RemoveAll(dir)
}

func isNew(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && time.Since(info.ModTime()) < time.Minute
}

// leave stores what was undone in parent, for [Recover] to return.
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

// A Sequel is what the standby process does after it has swept: it executes this same program with
// these arguments and variables. The zero value asks for nothing.
type Sequel struct {
	Args, Env []string
}

var standbyArgs = []string{"hmz", "internal", "standby"}

// The standby takes over in init, so that any program that embeds the host can be its own standby.
func init() {
	if len(os.Args) <= len(standbyArgs) || !slices.Equal(os.Args[1:len(standbyArgs)], standbyArgs[1:]) {
		return
	}
	dir, sequel := os.Args[len(standbyArgs)], os.Args[len(standbyArgs)+1:]
	sweepDead(dir, true)
	if len(sequel) > 0 {
		_ = syscall.Exec(self(), sequel, os.Environ()) // if this fails, there is nobody to tell
	}
	os.Exit(0)
}

// startStandby starts a process, outside every fence, that waits for the lock on a run's records. It
// gets the lock only if the run is killed, and then sweeps in the run's place.
func startStandby(dir string, held *os.File, sequel Sequel) (*exec.Cmd, error) {
	cmd := &exec.Cmd{
		Path: self(), Args: slices.Concat(standbyArgs, []string{dir}, sequel.Args),
		Dir: "/", Env: append([]string{"GOMAXPROCS=1"}, sequel.Env...),
		ExtraFiles: []*os.File{held}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return cmd, nil
}

func self() string {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe" // this still works after an update has replaced the file
	}
	path, _ := os.Executable() // an empty path fails to start
	return path
}
