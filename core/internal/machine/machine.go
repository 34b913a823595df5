// Package machine runs processes and gives access to files, on this machine or another. Everything
// that a run starts, an agent's CLI or a flow's command, starts through a [Machine].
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
	// PrivateDir makes a folder that is deleted when the run ends. A fenced command can read it only if
	// [Command.Files] names it.
	PrivateDir(ctx context.Context) (string, error)
	// ReadLog reads one of the files in which a CLI keeps a conversation, as [client.Files] does.
	ReadLog(ctx context.Context, query LogQuery) ([]byte, error)
	// FillCopy fills a clone or a worktree with files, and records which folder it is a copy of.
	FillCopy(ctx context.Context, order copies.Order) (copies.Result, error)
	// ChangeCopy changes a copy, given by its side folder (see [copies.SideOf]), and reports whether there
	// was anything to do.
	ChangeCopy(ctx context.Context, side string, change copies.Change) (bool, error)
	// Explain finds the errors in a failed command's output that its fence caused.
	Explain(ctx context.Context, query ExplainQuery) ([]explain.Finding, error)
}

// A LogQuery asks for one of a conversation's files, from Offset to its end.
type LogQuery struct {
	Home, ID, Pattern string
	Sessions          []string // the patterns of the CLI's session files, from its manifest
	Offset            int64
}

// A Notice is a message about a fence, to be shown to the user once.
type Notice struct {
	Text string
	Gap  bool // it reports a protection that the machine cannot give, and not something that a process did
	// Undone is set if the notice reports a change that a sweep undid.
	Undone *sweep.Undone
}

// A Command is a process to start.
type Command struct {
	Argv   []string // Argv[0] is sought on the PATH of Env
	Dir    string
	Env    []string  // the whole environment; of two values for a name, the later wins
	Stderr io.Writer // must not block

	// At most one of Fence and Layout is set. From a Layout, the machine works out the policy itself.
	Fence  *fence.Policy
	Layout *layout.Request
	Files  string // from PrivateDir, or ""
	// Grafts show folders at other paths. A command without a fence gets one that allows everything, to
	// hold them. Dir names the working directory as it is before the grafts.
	Grafts []fence.Graft
	// Removes are the folders that a command without a fence is meant to remove. Idle helpers let go of them first.
	Removes []string
	// Blocked, if set, is told of each host that the fence keeps the command from.
	Blocked func(host string)
	// Tell receives the fence's notices. It must be set if Layout is.
	Tell func(Notice)
	// Annex, unless nil, can add to the fence of a runner on this machine while it runs.
	Annex *Annex
	// Planned, if set, is called once any fence has been worked out and its folders made. The command runs only
	// if that returns nil. Only [Local] calls it, and not for hmz's own git commands.
	Planned func() error

	views []fence.View // mounts for the fence to attach; closed once the fence is up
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
	// Sweep undoes the changes to guarded files that the fence's mounts could not prevent. A sweep also runs
	// before Done. The result is false if one of the fence's read-only mounts has been lost.
	Sweep() bool
	// SetIdle says that a turn has ended, or that the next is about to begin. While the process is idle and
	// really does nothing, changes to guarded files count as the user's, and no sweep undoes them.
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
	// Inherit gives each heir its Mode, and the owner and extended attributes of the file that it will replace.
	Inherit(heirs []Heir) error
	// Sync flushes files to the disk, with the folders above them. It skips those that do not exist.
	Sync(names []string) error
	// MkdirAll makes a folder and its parents.
	MkdirAll(name string) error
	RemoveAll(name string) error
	// Sum returns a digest of the files at and under names, leaving out any .git.
	Sum(ctx context.Context, names []string) (string, error)
	// List, Pack and Unpack are those of package bundle.
	List(choice bundle.Choice) ([]bundle.Entry, error)
	Pack(w io.Writer, choice bundle.Choice) (unmatched []string, err error)
	Unpack(r io.Reader) error
	// Lock locks a file, creating it if need be, until the result is closed or hmz dies. It fails with
	// [ErrLocked] rather than wait.
	Lock(name string) (io.Closer, error)
}

// Facts describe a machine.
type Facts struct {
	Name     string   // what messages call it; "" for the local machine
	Platform string   // as GOOS/GOARCH
	Root     bool     // hmz runs there as the superuser
	Self     string   // the path of hmz there, or of the program that embeds it
	Grafts   bool     // its fences can show a folder at another path
	Env      []string // the variables that hmz has there
	Store    string   // the folder of its clones, scratch folders and worktrees
	// Homes is a folder for the homes of CLIs, which is deleted when the run gives the
	// machine back. It is "" on the local machine, where each account has its own home.
	Homes string
}

// Self returns [Facts.Self] of a machine.
func Self(ctx context.Context, on Machine) (string, error) {
	facts, err := on.Facts(ctx)
	return facts.Self, err
}
