package environment

import (
	"context"
	"errors"
	"io"
	"sync"

	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/failure"
)

// landingLock, in a git folder, is held by the run that lands commits from there.
const landingLock = "hmz-landing"

// Holds keep other runs from landing commits from the checkouts that one run uses.
// The zero value holds none. It is safe for concurrent use.
type Holds struct {
	mu   sync.Mutex
	held map[checkout]hold
}

// A checkout identifies one worktree of a repository.
type checkout struct {
	on     machine.Machine
	gitDir string
}

type hold struct {
	dir  machine.Dir
	lock io.Closer
}

// Take holds the checkout that e lies in, unless it is held already.
func (h *Holds) Take(ctx context.Context, e *Environment) error {
	r, err := e.repository(ctx)
	if err != nil {
		return e.cannot("land commits in", err)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	key := checkout{e.Machine, r.gitDir}
	if _, isHeld := h.held[key]; isHeld {
		return nil
	}
	dir, err := e.Machine.OpenDir(r.gitDir)
	if err != nil {
		return err
	}
	lock, err := dir.Lock(landingLock)
	if err != nil {
		dir.Close()
		if errors.Is(err, machine.ErrLocked) {
			return failure.New(failure.Contended, "another run is landing commits in %s; wait for it to end, or stop it (hmz epic list names it)", r.dir)
		}
		return e.cannot("land commits in", err)
	}
	if h.held == nil {
		h.held = map[checkout]hold{}
	}
	h.held[key] = hold{dir, lock}
	return nil
}

// Release lets go of every checkout.
func (h *Holds) Release() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, held := range h.held {
		_ = held.dir.RemoveAll(landingLock) // a file that is left holds nobody up
		held.lock.Close()
		held.dir.Close()
	}
	h.held = nil
}
