// Package overlay lays a private, writable layer over a folder, with overlayfs.
//
// A layer must not be mounted twice at once, but each fenced process has mounts of
// its own. So one process of the run, the keeper, mounts each layer once and hands
// out views of that mount.
package overlay

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// A Layer is a folder with what has been written to it.
type Layer struct {
	At    string // the folder that it is mounted on
	Lower string // the user's folder, which never changes
	Dir   string // holds what is written; it is made if it is missing
	// Between is the upper folder of another layer over Lower. If it exists, its files show too, over Lower's.
	Between string
	// Live layers soon show what changes in Lower. Others may go on showing a file as it was.
	Live bool
	// InPlace keeps the written files in At itself, where they can be seen outside the fence too.
	InPlace bool
}

// Upper returns the folder of the files that were written to a layer, in overlayfs's form.
func (l Layer) Upper() string {
	if l.InPlace {
		return l.At
	}
	return filepath.Join(l.Dir, "upper")
}

// A Keeper is the host's handle on the keeper process, which it starts at the first use. The zero
// value is ready, and it is safe for concurrent use.
type Keeper struct {
	mu   sync.Mutex
	cmd  *exec.Cmd
	link *os.File
}

// Close ends the keeper's process. Views that are in use keep working.
func (k *Keeper) Close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.cmd == nil {
		return
	}
	k.link.Close()
	cmd := k.cmd
	k.cmd = nil
	go func() { _ = cmd.Wait() }() // unmounting takes milliseconds, which nobody need wait for
}
