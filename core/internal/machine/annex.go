package machine

import (
	"io/fs"
	"os"
	"sync"
	"syscall"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/core/internal/machine/fence/sweep"
)

// An Annex lets a runner on this machine into the clones, worktrees and scratch folders that are made while it runs.
// To open the folder above them instead would let it put a link in the place of one, which hmz would then follow.
//
// Its zero value is ready for a [Command]. It does nothing before that has started, after it has ended, or if its fence has no mounts.
type Annex struct {
	mu      sync.Mutex
	fences  *layout.Fences
	add     func(fence.View, []fence.Rule) error
	tell    func(sweep.Undone)
	entered map[string]annexed // by the copy's root
}

// annexed is a copy that the process has been let into.
type annexed struct {
	folder fs.FileInfo
	watch  *sweep.Watch
}

// Add lets the process do in the copy at root what a command with that request may.
func (a *Annex) Add(root string, request layout.Request) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.add == nil {
		return nil
	}
	folder, err := os.Lstat(root)
	if err != nil {
		return err
	}
	if old, known := a.entered[root]; known {
		if os.SameFile(old.folder, folder) {
			return nil
		}
		old.watch.End()
		delete(a.entered, root)
	}
	plan, err := a.fences.PrepareAnnex(root, request)
	if plan == nil {
		return err
	}
	defer syscall.Close(plan.Views[0].FD)
	watch, err := a.fences.Sweeper.Watch(plan.Scope(fence.Probe()), a.tell)
	if err != nil {
		return err
	}
	if err := a.add(plan.Views[0], plan.Policy.Rules); err != nil {
		watch.End()
		return err
	}
	a.entered[root] = annexed{folder, watch}
	return nil
}

// end sweeps the copies, once the process has gone.
func (a *Annex) end() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.add = nil
	for _, entered := range a.entered {
		entered.watch.End()
	}
}
