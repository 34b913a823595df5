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
	Policy    Policy
	Features  Features
	Env       [][]byte   // as bytes, since JSON would alter a string that is not UTF-8
	Dir       string     // to work in, as it is named outside; "" is where the process started
	Views     []View     // whose mounts come with the order
	Sockets   []string   // to cover
	Listeners []Listener // to open, if it is offline
}

// A report answers an order. The listeners' descriptors are sent with it.
type report struct {
	Fault     string
	Listeners []Listener
}

// A Builder is a process that waits to be told which fence to build round its command.
type Builder struct {
	cmd      *exec.Cmd
	link     *os.File
	features Features
	online   bool
}

// Start starts cmd, which must call [Enter] with the descriptor after its ExtraFiles.
// It needs no policy yet, so one can be made while the process starts.
func Start(cmd *exec.Cmd, features Features, online bool) (*Builder, error) {
	// The command's variables go with the order, so that none such as LD_PRELOAD acts before the fence is up.
	cmd.Env = []string{"GOMAXPROCS=1"} // it starts sooner with fewer threads
	if features.Namespaces {
		isolate(cmd.SysProcAttr, online)
	}
	near, far, err := fdlink.Pair()
	if err != nil {
		return nil, err
	}
	defer far.Close()
	cmd.ExtraFiles = append(cmd.ExtraFiles, far)
	if err = cmd.Start(); err == nil {
		return &Builder{cmd, near, features, online}, nil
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
	Env       []string
	Dir       string // "" is where the process started
	Views     []View
	Listeners []Listener // to open, if it is offline
}

// Build returns once the fence is up. If it fails, the process has ended. For an offline fence it
// returns the wanted listeners and the proxy's, which the caller closes.
func (b *Builder) Build(policy Policy, launch Launch) (listeners []Listener, err error) {
	if _, err := b.features.Gaps(policy); err != nil {
		b.Abandon()
		return nil, err
	}
	if listeners, err = b.order(policy, launch); err != nil {
		b.Abandon()
		return nil, Failed(err)
	}
	b.link.Close()
	return listeners, nil
}

func (b *Builder) order(policy Policy, launch Launch) (_ []Listener, err error) {
	if policy.Online != b.online {
		return nil, errors.New("its process was started with another network")
	}
	given := order{Policy: policy, Features: b.features, Dir: launch.Dir, Views: launch.Views, Listeners: launch.Listeners}
	for _, variable := range launch.Env {
		given.Env = append(given.Env, []byte(variable))
	}
	if b.features.Namespaces && (b.features.abi(policy) < abiSockets || policy.readsInLayer()) {
		if given.Sockets, err = socketsOutside(policy); err != nil {
			return nil, err
		}
	}
	if b.features.Namespaces {
		given.Policy.Rules = policy.mountable()
	}
	return given.send(b.link)
}

// mountable returns the rules without the hardening of paths that do not exist, since nothing can be
// mounted on those. That drops most of the rules, and makes the order small.
func (p Policy) mountable() (kept []Rule) {
	for _, rule := range p.Rules {
		if !rule.Hardening || !absent(unix.Lstat(p.Source(rule.Path), new(unix.Stat_t))) {
			rule.Why = ""
			kept = append(kept, rule)
		}
	}
	return kept
}

func (o order) send(link *os.File) ([]Listener, error) {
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
	case len(fds) != len(answer.Listeners):
		err = errors.New("too many files are open")
	}
	for i, fd := range fds {
		if err != nil {
			unix.Close(fd)
		} else {
			answer.Listeners[i].FD = fd
		}
	}
	return answer.Listeners, err
}

func (r report) send(link *os.File) error {
	var fds []int
	for _, listener := range r.Listeners {
		fds = append(fds, listener.FD)
		defer unix.Close(listener.FD)
	}
	return fdlink.Send(link, r, fds)
}
