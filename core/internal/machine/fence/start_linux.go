package fence

import (
	"errors"
	"io"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/machine/fence/fdlink"
)

// An order tells a process which fence to build round its command.
type order struct {
	Policy  Policy
	Means   Means
	Env     [][]byte // JSON would mend a string that is not UTF-8
	Dir     string   // to work in, as it is named outside; "" is where the process started
	Views   []View   // whose mounts come with the order
	Sockets []string // to cover
	Doors   []Door   // to open, if it is offline
}

// A report answers an order. The doors' sockets come with it.
type report struct {
	Fault string
	Doors []Door
}

// A Builder is a process that waits to be told which fence to build round its command.
type Builder struct {
	cmd    *exec.Cmd
	link   *os.File
	means  Means
	online bool
}

// Start starts cmd, which must call [Enter] with the descriptor after its ExtraFiles.
// It needs no policy yet, so one can be made while the process starts.
func Start(cmd *exec.Cmd, means Means, online bool) (*Builder, error) {
	// The command's variables go with the order, so that none such as LD_PRELOAD acts before the fence is up.
	cmd.Env = []string{"GOMAXPROCS=1"} // it starts sooner with fewer threads
	if means.Namespaces {
		isolate(cmd.SysProcAttr, online)
	}
	near, far, err := fdlink.Pair()
	if err != nil {
		return nil, err
	}
	defer far.Close()
	cmd.ExtraFiles = append(cmd.ExtraFiles, far)
	if err = cmd.Start(); err == nil {
		return &Builder{cmd, near, means, online}, nil
	}
	near.Close()
	if absent(err) || errors.Is(err, unix.E2BIG) {
		return nil, err // the command's own fault
	}
	return nil, Failed(err)
}

// Abandon ends the process, whose command has not run.
func (b *Builder) Abandon() {
	_ = b.cmd.Process.Kill()
	_ = b.cmd.Wait()
	b.link.Close()
}

// A Launch is what a command needs in its fence, beside the policy.
type Launch struct {
	Env   []string
	Dir   string // "" is where the process started
	Views []View
	Doors []Door // to open, if it is offline
}

// Build returns once the fence is up. If it is not, the process has ended.
// Offline it returns the wanted doors and the proxy's, which the caller closes.
func (b *Builder) Build(policy Policy, launch Launch) (doors []Door, err error) {
	if _, err = b.means.Hold(policy); err == nil {
		if doors, err = b.order(policy, launch); err != nil {
			err = Failed(err)
		}
	}
	if err != nil {
		b.Abandon()
		return nil, err
	}
	b.link.Close()
	return doors, nil
}

func (b *Builder) order(policy Policy, launch Launch) (_ []Door, err error) {
	if policy.Online != b.online {
		return nil, errors.New("its process was started with another network")
	}
	given := order{Policy: policy, Means: b.means, Dir: launch.Dir, Views: launch.Views, Doors: launch.Doors}
	for _, variable := range launch.Env {
		given.Env = append(given.Env, []byte(variable))
	}
	if b.means.Namespaces && (b.means.abi(policy) < abiSockets || policy.readsInLayer()) {
		if given.Sockets, err = socketsOutside(policy); err != nil {
			return nil, err
		}
	}
	if b.means.Namespaces {
		given.Policy.Rules = policy.mountable()
	}
	return given.send(b.link)
}

// mountable leaves out the hardening of paths that are not there, which no mount could
// hold. That is most of the rules.
func (p Policy) mountable() (kept []Rule) {
	for _, rule := range p.Rules {
		if !rule.Hardening || !absent(unix.Lstat(p.Source(rule.Path), new(unix.Stat_t))) {
			rule.Why = ""
			kept = append(kept, rule)
		}
	}
	return kept
}

func (o order) send(link *os.File) ([]Door, error) {
	var mounts []int
	for _, view := range o.Views {
		mounts = append(mounts, view.FD)
	}
	if err := fdlink.Send(link, o, mounts); err != nil {
		return nil, err
	}
	var answer report
	fds, err := fdlink.Receive(link, &answer)
	switch {
	case errors.Is(err, io.EOF):
		err = errors.New("its process ended early")
	case err != nil:
	case answer.Fault != "":
		err = errors.New(answer.Fault)
	case len(fds) != len(answer.Doors):
		err = errors.New("too many files are open")
	}
	for i, fd := range fds {
		if err != nil {
			unix.Close(fd)
		} else {
			answer.Doors[i].FD = fd
		}
	}
	return answer.Doors, err
}

func (r report) send(link *os.File) error {
	var fds []int
	for _, door := range r.Doors {
		fds = append(fds, door.FD)
		defer unix.Close(door.FD)
	}
	return fdlink.Send(link, r, fds)
}
