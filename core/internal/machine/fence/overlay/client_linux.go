package overlay

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/fdlink"
)

// A request asks the keeper for a view of Path.
type request struct {
	Path   string
	Layers []Layer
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
	_ = k.start() // View tries again, and reports it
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
	err = fdlink.Send(k.link, request{path, layers}, nil)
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
