package layout

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"hmz.local/core/internal/fsutil/filelock"
	"hmz.local/core/internal/fsutil/tree"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/overlay"
	"hmz.local/core/internal/machine/fence/pool"
	"hmz.local/core/internal/machine/fence/proxy"
	"hmz.local/core/internal/machine/fence/safefile"
	"hmz.local/core/internal/machine/fence/sweep"
	"hmz.local/sdk/plugin/failure"
)

const scratchPrefix = "hmz-fence-"

// Fences holds what the fences of one run share on this machine: a scratch folder, the overlays, the
// sweeps, the proxy relays and the idle helpers. It is safe for concurrent use.
type Fences struct {
	Keeper  overlay.Keeper
	Sweeper sweep.Sweeper
	Relays  proxy.Relays
	Helpers pool.Pool

	scratch string
	held    *os.File
	recent  recentPlans
}

// Open makes the run's scratch folder, and removes those of dead runs.
func Open() (*Fences, error) {
	for _, dir := range scratchFolders() {
		if len(filepath.Base(dir)) != len(scratchPrefix)+randomLength {
			continue
		}
		if held, err := hold(dir); err == nil {
			_ = (&Fences{scratch: dir, held: held}).Close() // if this fails, the next run tries again
		}
	}
	for {
		dir, err := filepath.Abs(filepath.Join(os.TempDir(), scratchPrefix+randomName()))
		if err == nil {
			err = os.Mkdir(dir, 0o700)
		}
		if err != nil {
			return nil, cannotOpen(err)
		}
		// Until the folder is locked, another run may take it for a dead run's and remove it. If so, try another.
		switch held, err := hold(dir); {
		case err == nil && safefile.Exists(dir):
			return &Fences{scratch: dir, held: held}, nil
		case err == nil:
			held.Close()
		case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, filelock.ErrHeld):
			return nil, cannotOpen(errors.Join(err, os.Remove(dir)))
		}
	}
}

func cannotOpen(err error) error {
	return fmt.Errorf("cannot make the fence's scratch folder: %w; set TMPDIR to a folder that you can write", err)
}

const randomLength = 8

func randomName() string { return strings.ToLower(rand.Text()[:randomLength]) }

// scratchFolders returns the scratch folders of this user's runs.
func scratchFolders() (dirs []string) {
	temp, _ := filepath.Abs(os.TempDir())
	entries, _ := os.ReadDir(temp)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), scratchPrefix) || !entry.IsDir() {
			continue
		}
		if info, err := entry.Info(); err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() {
			dirs = append(dirs, filepath.Join(temp, entry.Name()))
		}
	}
	return dirs
}

func hold(dir string) (*os.File, error) {
	held, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	if err := filelock.Try(held, filelock.Exclusive); err != nil {
		return nil, errors.Join(err, held.Close())
	}
	return held, nil
}

// Files makes a folder for an adapter's files. Only a fence that is prepared with that folder can read it.
func (f *Fences) Files() (string, error) {
	dir := filepath.Join(f.scratch, "files-"+randomName())
	return dir, os.Mkdir(dir, 0o700)
}

// Prepare works out the plan for a process that is about to start, and makes its folders and layers.
// files is from [Fences.Files], or "". The caller closes the plan's views.
func (f *Fences) Prepare(request Request, files string) (*Plan, error) {
	plan, err := f.resolveWithFolders(request, files)
	if err != nil {
		return nil, err
	}
	if err := plan.readyTools(); err != nil {
		return nil, fence.Failed(err)
	}
	if err := plan.readyFlowHome(); err != nil {
		return nil, fence.Failed(err)
	}
	if err := f.mountLayers(plan); err != nil {
		return nil, fence.Failed(err)
	}
	if err := f.mountCopy(plan); err != nil {
		for _, view := range plan.Views {
			syscall.Close(view.FD)
		}
		return nil, fence.Failed(err)
	}
	return plan, nil
}

// resolveWithFolders works out a plan, and makes the writable folders that the process could not make
// from inside its fence.
func (f *Fences) resolveWithFolders(request Request, files string) (*Plan, error) {
	plan, err := f.recent.resolve(request, f.scratch, files)
	if err != nil {
		return nil, err
	}
	needed := map[string]string{plan.Policy.Scratch: plan.Policy.Scratch} // a writable path → the folder that it needs
	if cli := request.CLI; cli != nil {
		home := Home(cli.Home, request.Workdir)
		needed[home] = home
		for _, entry := range cli.restoredFolders() {
			path := cli.locate(entry, request.Workdir)
			needed[path] = path
		}
		for _, entry := range cli.State {
			// For a file such as state.json, make only its folder. Only the CLI knows what to put in it.
			path := cli.locate(entry, request.Workdir)
			needed[path] = path
			if sweep.NamesFile(path) {
				needed[path] = filepath.Dir(path)
			}
		}
	}
	made := plan.makeFlowsFolder(request)
	for path, dir := range needed {
		if dir != "" && !safefile.Exists(dir) && plan.Policy.RuleFor(links{}.real(path)).Access == fence.Write {
			if err := os.MkdirAll(dir, 0o700); err != nil {
				return nil, failure.New(failure.Sandboxed, "cannot make a folder that the fence needs: %v", err)
			}
			made = made || dir != plan.Policy.Scratch
		}
	}
	if made { // plan again, or a sweep would take a new guarded folder for the agent's work
		return f.recent.resolve(request, f.scratch, files)
	}
	return plan, nil
}

// Close ends the shared processes, and removes the scratch folder.
func (f *Fences) Close() error {
	f.Stop()
	return f.RemoveScratch()
}

// Stop is the first half of [Fences.Close].
func (f *Fences) Stop() {
	f.Helpers.Close()
	f.Keeper.Close()
	f.Sweeper.Close()
	f.Relays.Close()
}

// RemoveScratch is the second half of [Fences.Close].
func (f *Fences) RemoveScratch() error {
	defer f.held.Close()
	return tree.Purge(f.scratch)
}

// Resolve works out the same plan as [Fences.Prepare], but changes nothing on the disk.
func (f *Fences) Resolve(request Request, files string) (*Plan, error) {
	return resolve(request, f.scratch, files, true, nil)
}
