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

	"hmz.local/core/internal/fsutil/tree"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/overlay"
	"hmz.local/core/internal/machine/fence/proxy"
	"hmz.local/core/internal/machine/fence/sweep"
	"hmz.local/sdk/plugin/failure"
)

const scratchPrefix = "hmz-fence-"

// A Site is where one run's fences stand on this machine. It is safe for concurrent use.
type Site struct {
	Keeper  overlay.Keeper
	Sweeper sweep.Sweeper
	Relays  proxy.Relays

	scratch string
	held    *os.File
}

// Open makes the run's scratch folder, and removes those of dead runs.
func Open() (*Site, error) {
	for _, dir := range scratchFolders() {
		if len(filepath.Base(dir)) != len(scratchPrefix)+randomLength {
			continue
		}
		if held, err := hold(dir); err == nil {
			_ = (&Site{scratch: dir, held: held}).Close() // the next run tries again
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
		// Until it is locked, another run may take it for a dead one's.
		switch held, err := hold(dir); {
		case err == nil && exists(dir):
			return &Site{scratch: dir, held: held}, nil
		case err == nil:
			held.Close()
		case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.EWOULDBLOCK):
			return nil, cannotOpen(errors.Join(err, os.Remove(dir)))
		}
	}
}

func cannotOpen(err error) error {
	return fmt.Errorf("cannot make the fence's scratch folder: %w; set TMPDIR to a folder that you can write", err)
}

const randomLength = 8

func randomName() string { return strings.ToLower(rand.Text()[:randomLength]) }

// scratchFolders returns those of this user's runs.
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
	if err := syscall.Flock(int(held.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(err, held.Close())
	}
	return held, nil
}

// Files makes a folder for an adapter's files, which only the fences that are
// laid with it can read.
func (s *Site) Files() (string, error) {
	dir := filepath.Join(s.scratch, "files-"+randomName())
	return dir, os.Mkdir(dir, 0o700)
}

// Lay resolves a request, and readies its folders and layers. files is from
// [Site.Files], or "". The caller closes the plan's views.
func (s *Site) Lay(request Request, files string) (*Plan, error) {
	plan, err := s.resolveWithFolders(request, files)
	if err != nil {
		return nil, err
	}
	if err := plan.readyTools(); err != nil {
		return nil, fence.Failed(err)
	}
	if err := s.mountLayers(plan); err != nil {
		return nil, fence.Failed(err)
	}
	if err := s.mountCopy(plan); err != nil {
		for _, view := range plan.Views {
			syscall.Close(view.FD)
		}
		return nil, fence.Failed(err)
	}
	return plan, nil
}

// resolveWithFolders makes the folders that the process could not make from inside.
func (s *Site) resolveWithFolders(request Request, files string) (*Plan, error) {
	plan, err := resolve(request, s.scratch, files, toStart)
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
			// A name such as state.json is a file's, which only its CLI can begin.
			path := cli.locate(entry, request.Workdir)
			if needed[path] = path; sweep.NamesFile(path) {
				needed[path] = filepath.Dir(path)
			}
		}
	}
	made := false
	for path, dir := range needed {
		if dir != "" && !exists(dir) && plan.Policy.RuleFor(links{}.real(path)).Access == fence.Write {
			if err := os.MkdirAll(dir, 0o700); err != nil {
				return nil, failure.New(failure.Sandboxed, "cannot make a folder that the fence needs: %v", err)
			}
			made = made || dir != plan.Policy.Scratch
		}
	}
	if made { // a guarded folder above one would pass for the agent's work
		return resolve(request, s.scratch, files, toStart)
	}
	return plan, nil
}

// Close removes the scratch folder.
func (s *Site) Close() error {
	defer s.held.Close()
	s.Keeper.Close()
	s.Sweeper.Close()
	s.Relays.Close()
	return tree.Purge(s.scratch)
}
