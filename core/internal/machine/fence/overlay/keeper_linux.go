package overlay

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/fdlink"
)

// invocation starts hmz's own binary as a keeper, which finds its link at linkFD.
var invocation = []string{"hmz", "internal", "keep-layers"}

const linkFD = 3

// refreshEvery bounds how long a live layer hides a change in the folder below it.
const refreshEvery = time.Second

// The keeper takes over in init, so that any program that embeds the host can be its own keeper.
func init() {
	if slices.Equal(os.Args, invocation) {
		newKeeper().serve(os.NewFile(linkFD, "link"))
		os.Exit(0)
	}
}

// A keeper is the process that holds the mounts.
type keeper struct {
	name string // marks the layers that it has mounted

	mu   sync.Mutex
	live map[string]bool // where the live layers are mounted
}

func newKeeper() *keeper {
	return &keeper{name: fmt.Sprint(os.Getpid(), " ", time.Now().UnixNano()), live: map[string]bool{}}
}

// serve answers until the host closes the link, or dies.
func (k *keeper) serve(link *os.File) {
	go func() {
		for range time.Tick(refreshEvery) {
			k.refreshAll()
		}
	}()
	for {
		var asked request
		if _, err := fdlink.Receive(link, &asked); err != nil {
			return
		}
		answer, fds := k.view(asked)
		err := fdlink.Send(link, answer, fds)
		for _, fd := range fds {
			unix.Close(fd)
		}
		if err != nil {
			return
		}
	}
}

func (k *keeper) view(asked request) (reply, []int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if asked.Refresh {
		k.refresh(asked.Path)
		return reply{}, nil
	}
	answer := reply{Faults: map[string]string{}}
	for _, layer := range asked.Layers {
		if err := layer.mountOnce(k.name); err != nil {
			answer.Faults[layer.At] = err.Error()
		} else if layer.Live {
			k.live[layer.At] = true
			k.refresh(layer.At)
		}
	}
	fd, err := unix.OpenTree(unix.AT_FDCWD, asked.Path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err == nil {
		// Make the view private, or a fence's own mounts on it would show in the keeper and in other fences.
		err = unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Propagation: unix.MS_PRIVATE})
	}
	if err != nil {
		return reply{Fault: fmt.Sprintf("opening %s: %v", asked.Path, err)}, nil
	}
	return answer, []int{fd}
}

func (k *keeper) refreshAll() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for at := range k.live {
		k.refresh(at)
	}
}

// refresh remounts a layer, which makes overlayfs forget the names that it has looked up.
func (k *keeper) refresh(at string) {
	system, err := unix.Fspick(unix.AT_FDCWD, at, unix.FSPICK_CLOEXEC|unix.FSPICK_SYMLINK_NOFOLLOW)
	if err != nil {
		delete(k.live, at) // the layer was deleted with its copy
		return
	}
	defer unix.Close(system)
	_ = unix.FsconfigReconfigure(system) // if this fails, the layer only shows changes late
}

// mountOnce mounts the layer, unless the keeper with this name has done so already. The keeper's name is
// noted in the layer's folder, so a layer that was deleted and made again is mounted again.
func (l Layer) mountOnce(keeper string) error {
	mark := filepath.Join(l.Dir, "keeper")
	if name, _ := os.ReadFile(mark); string(name) == keeper {
		return nil
	}
	if err := os.MkdirAll(l.Dir, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(mark, []byte(keeper), 0o600); err != nil {
		return err
	}
	if err := l.mount(); err != nil {
		return errors.Join(err, os.Remove(mark))
	}
	return nil
}

func (l Layer) mount() error {
	work := filepath.Join(l.Dir, "work")
	if err := l.prepare(work); err != nil {
		return err
	}
	// Descriptors stand in for the paths, which may hold a comma or a colon.
	folders := []string{l.Upper(), work, l.At, l.Lower}
	if _, err := os.Stat(l.Between); err == nil {
		folders = slices.Insert(folders, 3, l.Between)
	}
	var paths []string
	for _, path := range folders {
		how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
		fd, err := unix.Openat2(unix.AT_FDCWD, path, how)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		defer unix.Close(fd)
		paths = append(paths, fmt.Sprint("/proc/self/fd/", fd))
	}
	// Unless it is volatile, an unmount waits until the whole disk is synced.
	options := fmt.Sprintf("upperdir=%s,workdir=%s,lowerdir=%s,userxattr,volatile", paths[0], paths[1], strings.Join(paths[3:], ":"))
	if err := unix.Mount("hmz", paths[2], "overlay", unix.MS_NODEV, options); err != nil {
		return fmt.Errorf("mounting overlayfs: %w", err)
	}
	_ = os.Chmod(filepath.Join(work, "work"), 0o700) // overlayfs makes it with mode 0, which would stop rm -r
	return nil
}

// prepare makes the folders that overlayfs needs.
func (l Layer) prepare(work string) error {
	// A volatile mount leaves a mark in the work folder, which would make the next mount fail.
	if err := os.RemoveAll(work); err != nil {
		return err
	}
	if err := os.Mkdir(work, 0o700); err != nil {
		return err
	}
	// Without extended attributes, overlayfs still mounts, but cannot replace a folder.
	if err := unix.Setxattr(work, "user.hmz", nil, 0); err != nil {
		return fmt.Errorf("%s takes no extended attributes: %w", l.Dir, err)
	}
	lower, err := os.Stat(l.Lower)
	if err != nil || l.InPlace {
		return err
	}
	if err := os.Mkdir(l.Upper(), 0o700); errors.Is(err, os.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return os.Chmod(l.Upper(), lower.Mode()|0o700) // the top of the mount shows this mode
}

// A request asks the keeper for a view of Path.
type request struct {
	Path   string
	Layers []Layer
	// Refresh asks for no view, but to refresh the layer at Path.
	Refresh bool
}

// A reply comes with the view's descriptor, unless it has a Fault.
type reply struct {
	Fault  string
	Faults map[string]string // why a layer is not mounted, by its At
}

// Warm starts the keeper's process, so that the first view need not wait for it.
func (k *Keeper) Warm() {
	k.mu.Lock()
	defer k.mu.Unlock()
	_ = k.start() // if this fails, View tries again and reports the error
}

// View mounts the layers that are not mounted yet, and returns a view of path with the mounts below it. The caller
// closes the view. faults says why each layer that is missing from it failed, by the layer's At.
func (k *Keeper) View(path string, layers []Layer) (view fence.View, faults map[string]string, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.start(); err != nil {
		return view, nil, fmt.Errorf("starting the process that keeps the layers: %w", err)
	}
	var answer reply
	var fds []int
	err = fdlink.Send(k.link, request{Path: path, Layers: layers}, nil)
	if err == nil {
		fds, err = fdlink.Receive(k.link, &answer)
	}
	switch {
	case err != nil:
		return view, nil, fmt.Errorf("the process that keeps the layers has ended (%w); resume the run", err)
	case answer.Fault != "":
		return view, nil, errors.New(answer.Fault)
	case len(fds) != 1:
		return view, nil, errors.New("too many files are open")
	}
	return fence.View{Path: path, FD: fds[0]}, answer.Faults, nil
}

// Refresh makes the layer that is mounted at a path show what has been changed behind its back, in every view.
func (k *Keeper) Refresh(at string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.cmd != nil && fdlink.Send(k.link, request{Path: at, Refresh: true}, nil) == nil {
		_, _ = fdlink.Receive(k.link, new(reply)) // if the keeper has ended, the next View says so
	}
}

func (k *Keeper) start() error {
	if k.cmd != nil {
		return nil
	}
	near, far, err := fdlink.Pair()
	if err != nil {
		return err
	}
	defer far.Close()
	// overlayfs works on the layers with the rights of whoever mounted it.
	attributes := &syscall.SysProcAttr{Setsid: true, AmbientCaps: []uintptr{
		unix.CAP_SYS_ADMIN, unix.CAP_DAC_OVERRIDE, unix.CAP_DAC_READ_SEARCH, unix.CAP_CHOWN, unix.CAP_FOWNER, unix.CAP_FSETID, unix.CAP_MKNOD,
	}}
	fence.OwnMounts(attributes)
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: invocation, Dir: "/", Env: []string{"GOMAXPROCS=1"}, ExtraFiles: []*os.File{far}, SysProcAttr: attributes}
	if err := cmd.Start(); err != nil {
		near.Close()
		return err
	}
	k.cmd, k.link = cmd, near
	return nil
}
