// Package supervisor runs a command so that nothing it starts can outlive the
// host. The supervisor is the host's own binary, started again: it adopts the
// command's orphans and ends them all when the command exits or when its
// lifeline, a pipe from the host, closes. The kernel closes that pipe however
// the host dies.
package supervisor

import (
	"os"
	"os/exec"
	"slices"
	"syscall"
)

// The descriptors that a supervisor inherits, after the three standard ones. [Command] describes them.
const (
	lifelineFD = 3
	heldFD     = 4
	sweepFD    = 5
)

const superviseVerb = "supervise"

// A supervisor takes over in init, so that any program that embeds the host, even a test, can be its
// own supervisor without a line in its main.
func init() {
	if argv, ok := invoked(superviseVerb); ok {
		os.Exit(supervise(argv, start))
	}
	serveFence()
}

func invocation(verb string) []string { return []string{"hmz", "internal", verb, "--"} }

// invoked returns the command that this process was started to apply verb to.
func invoked(verb string) (argv []string, ok bool) {
	words := invocation(verb)
	if len(os.Args) <= len(words) || !slices.Equal(os.Args[1:len(words)], words[1:]) {
		return nil, false
	}
	return os.Args[len(words):], true
}

// Command returns a command that runs argv under a supervisor. It exits with
// argv's status, 128 plus the signal that ended it, or a shell's 126 or 127.
//
// lifeline is a pipe's read end; closing the other end stops the whole tree,
// and a byte is a signal for the command's process group.
// held and sweep, each if not nil, stay open in the supervisor until the tree is
// gone, and so do the locks on them.
func Command(argv []string, lifeline, held, sweep *os.File) (*exec.Cmd, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	return &exec.Cmd{
		Path:       self,
		Args:       append(invocation(superviseVerb), argv...),
		ExtraFiles: []*os.File{lifeline, held, sweep},
		// A session of its own keeps the terminal's signals, and a kill of the
		// host's process group, from the supervisor.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}, nil
}

// Status returns a wait status as a shell would.
func Status(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

func children() []int { return childrenByParent()[os.Getpid()] }

// Tree returns a process and, where the system lists them, all that descend from it.
func Tree(pid int) []int {
	children := childrenByParent()
	tree := []int{pid}
	for i := 0; i < len(tree); i++ {
		tree = append(tree, children[tree[i]]...)
		delete(children, tree[i]) // a process id that was reused during the listing could form a cycle
	}
	return tree
}
