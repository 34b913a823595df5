package fence

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/machine/fence/fdlink"
)

// Enter builds the fence that [Builder.Build] orders over the descriptor link, and gives
// this process the command's variables. It confines only the calling thread,
// which must be locked, and whatever that starts. Build reports any error.
func Enter(link int) error {
	file := os.NewFile(uintptr(link), "fence")
	defer file.Close()
	var given order
	mounts, err := fdlink.Receive(file, &given)
	if err != nil {
		return err
	}
	if len(mounts) != len(given.Views) {
		return errors.New("too many files are open")
	}
	for i, fd := range mounts {
		given.Views[i].FD = fd
	}
	doors, err := given.build()
	if err != nil {
		_ = report{Fault: err.Error()}.send(file) // silence is a failure too
		return err
	}
	return report{Doors: doors}.send(file)
}

func (o order) build() (doors []Door, err error) {
	// The other threads stay free, so nothing inside may trace this process or open its descriptors.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return nil, err
	}
	// Whatever hmz's own caller left open would lead out.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return nil, fmt.Errorf("closing descriptors: %w", err)
	}
	if err := o.Policy.Check(); err != nil {
		return nil, err
	}
	var proxy string
	if o.Means.Namespaces && !o.Policy.Online {
		if doors, proxy, err = openDoors(o.Doors); err != nil {
			return nil, err
		}
	}
	policy := o.Policy.withDevices()
	if o.Means.Namespaces {
		if err := o.mount(policy); err != nil {
			return nil, err
		}
	}
	if err := o.setVariables(proxy); err != nil {
		return nil, err
	}
	return doors, o.confine(policy)
}

func (o order) mount(policy Policy) error {
	dir, err := unix.Getwd()
	if err != nil {
		return fmt.Errorf("finding the working directory: %w", err)
	}
	if err := mount(policy, o.Views); err != nil {
		return err
	}
	if err := coverSockets(o.Sockets); err != nil {
		return err
	}
	return os.Chdir(policy.Moved(cmp.Or(o.Dir, dir))) // the old one lies under the new mounts
}

func (o order) setVariables(proxy string) error {
	os.Clearenv()
	var env []string
	for _, variable := range o.Env {
		env = append(env, string(variable))
	}
	for _, variable := range o.Policy.Environ(env, proxy) {
		if name, value, _ := strings.Cut(variable, "="); name != "" {
			if err := os.Setenv(name, value); err != nil {
				return fmt.Errorf("setting %s: %w", name, err)
			}
		}
	}
	return nil
}

func (o order) confine(policy Policy) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	abi := o.Means.abi(o.Policy)
	if abi > 0 {
		if err := landlock(policy, abi, o.Means.Namespaces); err != nil {
			return fmt.Errorf("applying Landlock: %w", err)
		}
	}
	if err := dropCapabilities(policy); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	if o.Means.Seccomp {
		if err := seccomp(policy.Online, o.Means.Namespaces, abi); err != nil {
			return fmt.Errorf("applying seccomp: %w", err)
		}
	}
	return nil
}
