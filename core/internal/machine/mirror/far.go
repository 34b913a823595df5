package mirror

import (
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/yamux"
	"golang.org/x/sys/unix"

	"hmz.local/core/internal/config/paths"
)

// far is the end in the target's workdir. It does as the near end asks.
type far struct {
	mu   sync.Mutex // guards tree, but for sending files
	tree *tree
	err  error // why there is no tree
}

func serveFar(session *yamux.Session) {
	var f far
	var dir string
	if dir, f.err = paths.Workspace(""); f.err == nil {
		f.tree, f.err = openTree(dir)
	}
	if f.tree != nil {
		f.tree.isTarget = true
	}
	for {
		stream, err := session.Accept()
		if err != nil {
			f.mu.Lock() // an edit under way removes its part
			return
		}
		go func() {
			defer stream.Close()
			f.serve(newWire(stream))
		}()
	}
}

func (f *far) serve(w *wire) {
	for {
		var r request
		if !w.receive(&r) {
			return
		}
		switch {
		case f.err != nil:
			w.send(reply{Fault: faultOf(f.err)})
		case r.Verb == verbGet:
			w.sendFile(f.tree, r.Edit.Name)
		default:
			f.answer(w, r)
		}
		if w.in.Buffered() == 0 {
			w.flush()
		}
	}
}

func (f *far) answer(w *wire, r request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch r.Verb {
	case verbOpen:
		w.send(reply{Fault: faultOf(f.avoid(r.Edit.Name, r.Edit.New))})
	case verbScan:
		delta, err := f.tree.changes(r.Full)
		changes := make([]change, 0, len(delta))
		for name, now := range delta {
			changes = append(changes, change{name, now})
		}
		for some := range slices.Chunk(changes, 1000) {
			w.send(reply{Changes: some, More: true})
		}
		w.send(reply{Fault: faultOf(err)})
	default:
		// Builds compare times on this machine's clock. A moment ago is later than
		// all that the scan saw, and is not a time that the next write will get.
		r.Edit.New.Mtime = time.Now().Add(-tick / 2).UnixNano()
		now, err := f.tree.apply(r.Edit, w.receiveFile)
		if err != nil {
			f.tree.suspect(r.Edit.Name)
		}
		w.send(reply{Stamp: now, Fault: faultOf(err)})
	}
}

// avoid keeps a mirror that is on this very machine from mirroring itself.
func (f *far) avoid(mirror string, its stamp) error {
	if identify(mirror) != its {
		return nil
	}
	if up, _ := filepath.Rel(mirror, f.tree.dir); filepath.IsLocal(up) {
		return fmt.Errorf("%s cannot be the mirror, because it holds the workdir itself; name another folder", mirror)
	}
	f.tree.ignored, _ = filepath.Rel(f.tree.dir, mirror)
	return nil
}

// identify tells a folder from one at the same path on another machine.
func identify(dir string) stamp {
	var stat unix.Stat_t
	if err := unix.Stat(dir, &stat); err != nil {
		return stamp{}
	}
	return stamp{Kind: folder, Inode: stat.Ino, Ctime: stat.Ctim.Nano()}
}
