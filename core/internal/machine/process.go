package machine

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/core/internal/machine/fence/sweep"
)

// A localProcess is a command under a supervisor on this machine.
type localProcess struct {
	pid                     int // the supervisor's process id
	input, output, lifeline *os.File
	done                    chan struct{}
	status                  int
	guard                   *guard
	reads                   atomic.Int64 // counts the reads of its output, to tell whether it has printed anything
}

// finish sweeps and marks the process done, once its whole tree has gone.
func (p *localProcess) finish(status int) {
	p.status = status
	p.guard.end()
	closeAll(p.input, p.lifeline)
	_ = p.output.SetReadDeadline(time.Now())
	close(p.done)
}

// Read stops waiting once the supervisor has gone, and takes only what the pipe
// already holds: a process that escaped could keep it open for ever.
func (p *localProcess) Read(buffer []byte) (int, error) {
	n, err := p.output.Read(buffer)
	p.reads.Add(1)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	raw, err := p.output.SyscallConn()
	if err != nil {
		return 0, err
	}
	if err := raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buffer) }); err != nil {
		return 0, err
	}
	if n <= 0 {
		return 0, io.EOF
	}
	return n, nil
}

func (p *localProcess) Write(data []byte) (int, error) { return p.input.Write(data) }
func (p *localProcess) Done() <-chan struct{}          { return p.done }
func (p *localProcess) Status() int                    { return p.status }
func (p *localProcess) Sweep() bool                    { return p.guard.sweep() }
func (p *localProcess) Close() error                   { return p.output.Close() }

func (p *localProcess) CloseInput() error {
	p.guard.wake() // a process that is ending is no longer idle
	return p.input.Close()
}

func (p *localProcess) Stop() {
	p.guard.wake()
	closeAll(p.input, p.lifeline)
}

func (p *localProcess) Signal(signal syscall.Signal) {
	_, _ = p.lifeline.Write([]byte{byte(signal)}) // this fails only if the supervisor has ended
}

func (p *localProcess) CPUTime() time.Duration {
	_, used := p.census()
	return used
}

// OwnCPUTime is what the command itself has used, without the processes that it has started.
func (p *localProcess) OwnCPUTime() time.Duration {
	children := childrenOf(&process.Process{Pid: int32(p.pid)})
	if len(children) == 0 {
		return 0
	}
	return cpuTimeOf(slices.MinFunc(children, byAge).Pid) // the others are orphans that the supervisor has adopted
}

// census returns the live processes of the tree, and the CPU time that they have used.
func (p *localProcess) census() (pids []int32, used time.Duration) {
	for tree := []*process.Process{{Pid: int32(p.pid)}}; len(tree) > 0; tree = tree[1:] {
		pids = append(pids, tree[0].Pid)
		used += cpuTimeOf(tree[0].Pid)
		tree = append(tree, childrenOf(tree[0])...)
	}
	slices.Sort(pids)
	return pids, used
}

func (p *localProcess) SetIdle(idle bool) {
	if idle {
		p.guard.rest(p.lookIdle)
	} else {
		p.guard.wake()
	}
}

// lookIdle returns nil if the process has left a job running. Otherwise it returns a check that the
// process has printed nothing since, has the same children, and has used almost no CPU time.
func (p *localProcess) lookIdle() (stillIdle func() bool) {
	since, reads := time.Now(), p.reads.Load()
	pids, used := p.census()
	if len(p.Jobs()) > 0 {
		return nil
	}
	usedLast := used
	return func() bool {
		if p.reads.Load() != reads {
			return false
		}
		if hasNotRun(pids, usedLast) {
			return true
		}
		pidsNow, usedNow := p.census()
		usedLast = usedNow
		allowed := 100*time.Millisecond + time.Since(since)/100 // for its timers and its garbage collector
		return slices.Equal(pids, pidsNow) && usedNow-used <= allowed
	}
}

// Jobs tells background jobs by their process groups. A shell's `&` leaves an orphan, which the supervisor adopts, and
// a CLI gives each of its commands a new group. A helper that a program needs for itself, such as a wrapper's child,
// usually stays in its parent's group, and is not counted.
func (p *localProcess) Jobs() []string {
	supervisors, _ := syscall.Getpgid(p.pid) // if the supervisor has exited, it has no children to compare
	var names []string
	for tree := []*process.Process{{Pid: int32(p.pid)}}; len(tree) > 0; tree = tree[1:] {
		parents, _ := syscall.Getpgid(int(tree[0].Pid))
		children := childrenOf(tree[0])
		slices.SortFunc(children, byAge)
		for _, child := range children {
			group, _ := syscall.Getpgid(int(child.Pid))
			argv, _ := child.CmdlineSlice()
			if len(argv) == 0 { // it has exited
				continue
			}
			if group != supervisors && group != parents {
				names = append(names, filepath.Base(argv[0]))
			}
			tree = append(tree, child)
		}
	}
	return names[min(1, len(names)):] // the first is the command itself
}

func byAge(a, b *process.Process) int {
	bornA, _ := a.CreateTime()
	bornB, _ := b.CreateTime()
	return cmp.Compare(bornA, bornB)
}

// listsChildren reports whether the kernel names each thread's children, as most Linux kernels do.
var listsChildren = sync.OnceValue(func() bool {
	_, err := os.Stat("/proc/thread-self/children")
	return err == nil
})

// childrenOf returns a process's children, or none if it has exited. It prefers the kernel's lists,
// because gopsutil reads every process of the machine on each call.
func childrenOf(parent *process.Process) (children []*process.Process) {
	if !listsChildren() {
		children, _ = parent.Children()
		return children
	}
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", parent.Pid))
	for _, thread := range threads {
		list, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/children", parent.Pid, thread.Name()))
		for field := range strings.FieldsSeq(string(list)) {
			pid, _ := strconv.ParseInt(field, 10, 32) // the kernel writes only numbers here
			children = append(children, &process.Process{Pid: int32(pid)})
		}
	}
	return children
}

// restAfter is how long a process must be idle before hmz checks that it really does nothing. Turns
// that follow each other at once are spared that check.
const restAfter = 100 * time.Millisecond

// A guard runs the sweeps for one process. Its zero value does nothing, and serves a process that has no layout.
type guard struct {
	plan  *layout.Plan
	watch *sweep.Watch
	tell  func(Notice)

	mu      sync.Mutex  // guards the rest
	timer   *time.Timer // set while the process is idle
	resting bool
}

// begin notes how the guarded files are, before the process can run.
func (g *guard) begin(l Local, plan *layout.Plan, command *Command) (err error) {
	scope := plan.Scope(fence.Probe())
	g.plan = plan
	g.tell = command.Tell
	if len(scope.Guards)+len(scope.Roots) == 0 {
		return nil
	}
	g.watch, err = l.Fences.Sweeper.Watch(scope, l.afterUndoing(command))
	if err != nil {
		return fence.Failed(err)
	}
	return nil
}

// afterUndoing returns what follows each thing that a sweep undoes for a command.
func (l Local) afterUndoing(command *Command) func(sweep.Undone) {
	return func(undone sweep.Undone) {
		if record, _ := l.layeredCopy(undone.Path); record != nil { // without its record, no command starts in a copy
			record.Refresh(&l.Fences.Keeper, undone.Path)
		}
		command.tellUndone(undone)
	}
}

func (c *Command) tellUndone(undone sweep.Undone) {
	c.Tell(Notice{Text: undone.String(), Undone: &undone})
}

func (g *guard) sweep() (whole bool) {
	if g.watch != nil {
		g.watch.Sweep()
	}
	return g.isWhole()
}

func (g *guard) end() {
	g.wake()
	if g.watch != nil {
		g.watch.End()
	}
	g.isWhole()
}

// isWhole reports whether all the fence's read-only mounts are still in place, and sends a notice for
// each that is not.
func (g *guard) isWhole() bool {
	if g.plan == nil || !fence.Probe().Namespaces {
		return true
	}
	lapsed := g.plan.Lapsed()
	for _, path := range lapsed {
		g.tell(Notice{Text: path + " was replaced from outside during a turn or command, which could write it from then on; check it"})
	}
	return len(lapsed) == 0
}

// rest makes the watch rest after [restAfter], unless wake is called first or look returns nil.
func (g *guard) rest(look func() (stillIdle func() bool)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.watch == nil || g.timer != nil {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(restAfter, func() {
		stillIdle := look()
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.timer == timer && stillIdle != nil {
			g.watch.Rest(stillIdle)
			g.resting = true
		}
	})
	g.timer = timer
}

func (g *guard) wake() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.timer != nil {
		g.timer.Stop()
	}
	if g.resting {
		g.watch.Wake()
	}
	g.timer = nil
	g.resting = false
}
