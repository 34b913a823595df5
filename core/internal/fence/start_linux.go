package fence

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// An order tells a process which fence to build round its command.
type order struct {
	Policy  Policy
	Means   Means
	Env     [][]byte // JSON would mend a string that is not UTF-8
	Sockets []string // to cover
	Doors   []Door   // to open, if it is offline
}

// A report answers an order. The doors' sockets come with it.
type report struct {
	Fault string
	Doors []Door
}

// maxDoors is how many descriptors the kernel passes in one message.
const maxDoors = 253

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
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	near, far := os.NewFile(uintptr(pair[0]), "fence"), os.NewFile(uintptr(pair[1]), "fence")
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

// Build returns once the fence is up. If it is not, the process has ended.
// Offline it returns the wanted doors and the proxy's, which the caller closes.
func (b *Builder) Build(policy Policy, env []string, wanted []Door) (doors []Door, err error) {
	if _, err = b.means.Hold(policy); err == nil {
		if doors, err = b.order(policy, env, wanted); err != nil {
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

func (b *Builder) order(policy Policy, env []string, wanted []Door) (_ []Door, err error) {
	if policy.Online != b.online {
		return nil, errors.New("its process was started with another network")
	}
	given := order{Policy: policy, Means: b.means, Doors: wanted}
	for _, variable := range env {
		given.Env = append(given.Env, []byte(variable))
	}
	if b.means.Namespaces && b.means.abi(policy) < abiSockets {
		if given.Sockets, err = socketsOutside(policy); err != nil {
			return nil, err
		}
	}
	if b.means.Namespaces && len(policy.Grafts) == 0 {
		given.Policy.Rules = mountable(policy.Rules)
	}
	return given.send(b.link)
}

// mountable leaves out the hardening of paths that are not there, which no mount could
// hold. That is most of the rules.
func mountable(rules []Rule) (kept []Rule) {
	for _, rule := range rules {
		if !rule.Hardening || !absent(unix.Lstat(rule.Path, new(unix.Stat_t))) {
			rule.Why = ""
			kept = append(kept, rule)
		}
	}
	return kept
}

func (o order) send(link *os.File) ([]Door, error) {
	if err := json.NewEncoder(link).Encode(o); err != nil {
		return nil, err
	}
	first, control := make([]byte, 1), make([]byte, unix.CmsgSpace(4*maxDoors))
	n, controlSize, _, _, err := unix.Recvmsg(int(link.Fd()), first, control, unix.MSG_CMSG_CLOEXEC)
	if err != nil || n == 0 {
		return nil, errors.Join(errors.New("its process ended early"), err)
	}
	var fds []int
	if messages, _ := unix.ParseSocketControlMessage(control[:controlSize]); len(messages) > 0 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	var answer report
	switch err = json.NewDecoder(link).Decode(&answer); {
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
	var rights []byte
	if fds != nil {
		rights = unix.UnixRights(fds...)
	}
	if err := unix.Sendmsg(int(link.Fd()), []byte{0}, rights, nil, 0); err != nil {
		return fmt.Errorf("passing the listeners out: %w", err)
	}
	return json.NewEncoder(link).Encode(r)
}
