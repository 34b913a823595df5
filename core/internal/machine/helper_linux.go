package machine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/fdlink"
	"hmz.local/core/internal/machine/supervisor"
)

// longestArguments is the size up to which no system refuses a command's arguments.
const longestArguments = 64 << 10

// suitsHelper reports whether a helper can run the command. Only hmz's own git commands use one: they are many and
// short, and their fence has no private layer or annex.
func suitsHelper(command *Command) bool {
	if command.Layout == nil || command.Layout.Git == nil || len(command.Grafts) > 0 || !probe().Namespaces {
		return false
	}
	size := 0
	for _, argument := range command.Argv {
		size += len(argument) + 1
	}
	_, err := os.Stat(command.Dir)
	return size <= longestArguments && err == nil
}

// vacate ends the idle helpers that work in or under dir, which is about to be removed.
func (l Local) vacate(dir string) {
	wait := l.Fences.Helpers.Vacate(fence.Resolved(dir))
	// These file systems keep a deleted file under another name while a fence has it mounted, and its folder with it.
	var system unix.Statfs_t
	keepers := []uint32{unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC}
	if unix.Statfs(dir, &system) == nil && slices.Contains(keepers, uint32(system.Type)) {
		wait()
	}
}

// A helper is a supervisor that stays in its fence, and runs one command at a time there. Commands that run at once
// each have their own, so none can see or outlast another.
type helper struct {
	cmd     *exec.Cmd
	link    *os.File
	mounts  fence.MountWatch // of this machine; the helper watches those of its fence
	release func()
	current atomic.Pointer[Command] // the command that hears of what the fence's proxy does
}

// startInHelper starts a command in a helper whose fence is the one that would be built for it now. The plan and the
// sweep are still the command's own.
func (l Local) startInHelper(_ context.Context, command *Command, guard *guard) (*localProcess, error) {
	sweepLock, err := l.Fences.Sweeper.Open(l.Held, command.tellUndone)
	if err != nil {
		return nil, fence.Failed(err)
	}
	plan, err := l.planFence(command, guard)
	if err != nil {
		return nil, refusedError{err}
	}
	dir := fence.Resolved(command.Dir)
	command.Fence = new(plan.Present())
	identity, err := probe().Identify(*command.Fence, dir)
	if err != nil {
		return nil, refusedError{fence.Failed(err)}
	}
	identity += strings.Join(plan.LayeredFolders(), "\x00")

	var input, output, errs, lifeline pipe
	if err := openPipes(&input, &output, &errs, &lifeline); err != nil {
		return nil, err
	}
	files := [...]*os.File{input.read, output.write, errs.write, lifeline.read}
	defer closeAll(files[:]...)
	h, err := l.assign(identity, command, sweepLock, func(h *helper) error {
		h.current.Store(command)
		return supervisor.Assign(h.link, command.Argv, command.environ(), dir, files)
	})
	if err != nil {
		closeAll(input.write, output.read, errs.read, lifeline.write)
		return nil, err
	}
	p := &localProcess{pid: h.cmd.Process.Pid, input: input.write, output: output.read, lifeline: lifeline.write, done: make(chan struct{}), guard: guard}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.CopyBuffer(cmp.Or(command.Stderr, io.Discard), onlyReader{errs.read}, make([]byte, 1<<10))
	}()
	go func() {
		status, idle := supervisor.Await(h.link)
		if idle {
			l.Fences.Helpers.Put(identity, dir, h)
		} else {
			h.End()
			status = supervisor.Status(h.cmd.ProcessState.Sys().(syscall.WaitStatus))
		}
		_ = errs.read.SetReadDeadline(time.Now().Add(time.Second)) // the pipe could have been passed out of the fence
		<-copied
		errs.read.Close()
		p.finish(status)
	}()
	return p, nil
}

// onlyReader keeps [io.Copy] from a file's WriteTo, which allocates a large buffer.
type onlyReader struct{ io.Reader }

// assign calls give with idle helpers of that identity until one takes the command, and then with a new one.
func (l Local) assign(identity string, command *Command, sweepLock *os.File, give func(*helper) error) (*helper, error) {
	for {
		h, isIdle := l.Fences.Helpers.Take(identity).(*helper)
		if !isIdle {
			break
		}
		if !h.mounts.Changed() && give(h) == nil {
			return h, nil
		}
		h.End()
	}
	h, err := l.startHelper(*command, sweepLock)
	if err != nil {
		return nil, err
	}
	if give(h) != nil {
		h.End()
		return nil, fence.Failed(errors.New("its process ended early"))
	}
	return h, nil
}

// startHelper starts a helper in the fence of a command that has been planned.
func (l Local) startHelper(command Command, sweepLock *os.File) (_ *helper, err error) {
	h := new(helper)
	if h.mounts, err = fence.WatchMounts(); err != nil {
		return nil, fence.Failed(err)
	}
	defer func() {
		if err != nil {
			h.mounts.Close()
			h.link.Close()
		}
	}()
	var far *os.File
	if h.link, far, err = fdlink.Pair(); err != nil {
		return nil, err
	}
	defer far.Close()
	if h.cmd, err = supervisor.Command(command.Argv, far, l.Held, sweepLock); err != nil {
		return nil, err
	}
	h.cmd.Dir = command.Dir
	h.current.Store(new(command))
	command.Tell = func(notice Notice) { h.current.Load().Tell(notice) }
	command.Blocked = func(host string) {
		if blocked := h.current.Load().Blocked; blocked != nil {
			blocked(host)
		}
	}
	h.release, err = buildFence(h.cmd, &command, supervisor.StartHelper, func() error { return nil })
	return h, err
}

// End implements [pool.Helper].
func (h *helper) End() {
	h.link.Close()
	_ = h.cmd.Wait() // the wait status has the outcome
	h.release()
	h.mounts.Close()
}
