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
	mu   sync.Mutex // guards tree, except for sending files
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
			f.mu.Lock() // wait for an edit under way, so that it removes its temporary file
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
		// Set the time by this machine's clock, since builds here compare file times. Half a tick ago is later
		// than anything the last scan saw, and earlier than the time of any later write.
		r.Edit.New.Mtime = time.Now().Add(-tick / 2).UnixNano()
		now, err := f.tree.apply(r.Edit, w.receiveFile)
		if err != nil {
			f.tree.suspect(r.Edit.Name)
		}
		w.send(reply{Stamp: now, Fault: faultOf(err)})
	}
}

// avoid handles a mirror that lies on the target's own machine. It leaves the mirror out of the
// workdir's tree, and refuses a mirror that contains the workdir.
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

// identify returns a stamp that tells a folder from one at the same path on another machine.
func identify(dir string) stamp {
	var stat unix.Stat_t
	if err := unix.Stat(dir, &stat); err != nil {
		return stamp{}
	}
	return stamp{Kind: folder, Inode: stat.Ino, Ctime: stat.Ctim.Nano()}
}
