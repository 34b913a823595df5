// Package machine is where processes run and files lie. Everything that a run
// starts, an agent's CLI or a flow's command, starts through a [Machine].
package machine

import (
	"context"
	"io"
	"io/fs"
	"syscall"
	"time"

	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine/copies"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/explain"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/core/internal/machine/fence/sweep"
)

// A Machine starts processes and opens folders. It is either [Local], or at the far
// end of a link. Both kinds answer every method, so a caller never asserts a type.
type Machine interface {
	// IsLocal reports whether this is the machine that hmz itself runs on, whose
	// paths package os can open. It never waits.
	IsLocal() bool
	// Facts describes the machine. It waits for a remote one to be linked.
	Facts(ctx context.Context) (Facts, error)
	// Drops counts the links to the machine that have been lost. Processes,
	// private folders and forwarded addresses go with their link.
	Drops() int
	// Find seeks a program on a PATH, and returns its path before and after links; "" if there is none.
	Find(ctx context.Context, program, pathList string) (path, resolved string, err error)
	// Send makes a program of the local machine available on this one, and returns its path there.
	Send(ctx context.Context, path, name string) (sentTo string, err error)
	// Forward returns the address at which the machine's processes reach an address on the local loopback.
	Forward(ctx context.Context, address string) (string, error)

	// Start runs a command under a supervisor. A program that cannot be run
	// exits with 126 or 127, as in a shell.
	Start(ctx context.Context, command Command) (Process, error)
	// OpenDir gives access to a folder, and to nothing outside it.
	OpenDir(path string) (Dir, error)
	// PrivateDir makes a folder that goes with the run, and that only a fence
	// whose command names it in Files can read.
	PrivateDir(ctx context.Context) (string, error)
	// ReadLog reads a file of a conversation, as [client.Files] does.
	ReadLog(ctx context.Context, query LogQuery) ([]byte, error)
	// Furnish fills a clone or a worktree, and records what it stands for.
	Furnish(ctx context.Context, order copies.Order) (copies.Furnished, error)
	// ChangeCopy changes the copy with that side folder, and reports whether there was anything to do.
	ChangeCopy(ctx context.Context, side string, change copies.Change) (bool, error)
	// Explain says which of a failed command's complaints its fence accounts for.
	Explain(ctx context.Context, query ExplainQuery) ([]explain.Finding, error)
}

// A LogQuery asks for the rest of one of a conversation's files.
type LogQuery struct {
	Home, ID, Pattern string
	Sessions          []string // the manifest's patterns
	Offset            int64
}

// A Notice is something that the user should hear, once, of a fence.
type Notice struct {
	Text string
	Gap  bool // it is about the machine, and not about what a process did
	// Undone is set if it tells of a sweep.
	Undone *sweep.Undone
}

// A Command is a process to start.
type Command struct {
	Argv   []string // Argv[0] is sought on the PATH of Env
	Dir    string
	Env    []string  // the whole environment; of two values for a name, the later wins
	Stderr io.Writer // must not block

	// At most one of these is set. The machine makes a policy of a layout.
	Fence  *fence.Policy
	Layout *layout.Request
	Files  string // from PrivateDir, or ""
	// Grafts are made in the fence, or with none in one that allows all. Dir is a path from before them.
	Grafts []fence.Graft
	// Blocked, if set, is told of each host that the fence keeps the command from.
	Blocked func(host string)
	// Tell must be set with Layout.
	Tell func(Notice)

	views []fence.View // for its fence, and closed once that is up
}

// A Process is a running command with all that it has started. Read is its
// standard output and Write its standard input.
type Process interface {
	io.ReadWriter
	CloseInput() error
	// Stop begins to end the whole tree: SIGTERM, then SIGKILL.
	Stop()
	// Signal sends a signal to the command's process group.
	Signal(signal syscall.Signal)
	// Done is closed when the tree is gone and Command.Stderr has had everything.
	Done() <-chan struct{}
	// Status, after Done, is the exit status, or 128 plus a signal's number.
	Status() int
	// CPUTime is what the live processes of the tree have used.
	CPUTime() time.Duration
	// Jobs names the programs that the command has left running in the background.
	Jobs() []string
	// Sweep undoes what the fence's mounts could not prevent, as also happens
	// before Done. It reports whether the fence is still whole.
	Sweep() bool
	// SetIdle says that a turn has ended, or that the next is about to begin. What changes
	// while the process is idle, and does nothing, is the user's, and no sweep undoes it.
	SetIdle(idle bool)
	// Close releases the standard output, after Done.
	Close() error
}

// A Dir is a folder. No name and no link leads out of it.
type Dir interface {
	fs.ReadLinkFS
	Files
	// Fenced returns the folder as far as a fence lets a process read and write it. The
	// request's Workdir must be this folder. To close either closes both.
	Fenced(request layout.Request) Files
	// Inherit gives each heir its mode, and the owner and extended attributes of the file that it is to replace.
	Inherit(heirs []Heir) error
	// Sync puts files on the disk, with the folders above them. It passes over those that are not there.
	Sync(names []string) error
	// MkdirAll makes a folder and its parents.
	MkdirAll(name string) error
	RemoveAll(name string) error
	// Sum digests the files at and under names, less any .git.
	Sum(ctx context.Context, names []string) (string, error)
	// List, Pack and Unpack are those of package bundle.
	List(choice bundle.Choice) ([]bundle.Entry, error)
	Pack(w io.Writer, choice bundle.Choice) (unmatched []string, err error)
	Unpack(r io.Reader) error
	// Lock holds a file, which it makes, until the result is closed or hmz
	// dies. It fails with [ErrLocked] rather than wait.
	Lock(name string) (io.Closer, error)
}
