package overlay

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/machine/fence/fdlink"
)

// invocation starts hmz's own binary as a keeper, which finds its link at linkFD.
var invocation = []string{"hmz", "internal", "keep-layers"}

const linkFD = 3

// refreshEvery bounds how long a live layer hides a change in the folder below it.
const refreshEvery = time.Second

// Doing this in init lets any program that embeds the host be its own keeper.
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
		// Or a fence's own mounts on the view would show in the keeper, and in other fences.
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

// refresh has overlayfs forget the names that it has looked up, as any remount does.
func (k *keeper) refresh(at string) {
	system, err := unix.Fspick(unix.AT_FDCWD, at, unix.FSPICK_CLOEXEC)
	if err != nil {
		delete(k.live, at) // it went with its copy
		return
	}
	defer unix.Close(system)
	_ = unix.FsconfigReconfigure(system) // the layer then only lags
}
