package mirror

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"path"
	"strings"
	"sync"
)

// maxRounds bounds a sync, in case some files never stop changing. Those stay pending.
const maxRounds = 6

// A round is how one pass over a plan went.
type round struct {
	again  bool
	denied []string
	err    error
}

func (n *near) reconcile(full bool) error {
	for i := range maxRounds {
		if err := n.scan(full && i == 0); err != nil {
			return err
		}
		r := n.carry(n.plan())
		if len(r.denied) == 1 {
			n.notify("%s", r.denied[0])
		} else if len(r.denied) > 1 {
			n.notify("%s; so too for %d more", r.denied[0], len(r.denied)-1)
		}
		if r.err != nil || !r.again || n.wire.lost != nil {
			return r.err
		}
	}
	return nil
}

func (n *near) scan(full bool) error {
	n.wire.send(request{Verb: verbScan, Full: full})
	n.wire.flush()
	err := n.scanHere(full)
	for more := true; more; {
		var r reply
		if !n.wire.receive(&r) {
			return n.wire.lost
		}
		for _, c := range r.Changes {
			if !isMirrored(c.Name) || c.Stamp.Kind > symlink || len(n.there) > 2*maxEntries {
				n.wire.lost = fmt.Errorf("the far end reported %q", c.Name)
				return n.wire.lost
			}
			n.setThere(c.Name, c.Stamp)
		}
		more = r.More
		if r.Fault != nil {
			err = fmt.Errorf("on the target: %w", r.Fault)
		}
	}
	return err
}

func (n *near) setThere(name string, now stamp) {
	n.there[name] = now
	n.pending[name] = true
	if now.Kind == absent {
		delete(n.there, name)
	}
}

func (n *near) carry(p plan) (r round) {
	for _, name := range p.conflicts {
		r.again = true
		n.noteOutcome(&r, name, "set aside", n.setAside(name))
	}
	if len(p.conflicts) > 0 && r.err == nil {
		return r // plan again, now that the conflict copies exist
	}
	n.push(&r, p.pushes)
	n.pull(&r, p.pulls)
	n.compareCopies(&r)
	return r
}

// pipeline sends requests while receive takes their answers, so that many files cost one round trip.
func (n *near) pipeline(send, receive func()) {
	var sending sync.WaitGroup
	sending.Go(func() {
		send()
		n.wire.flush()
	})
	receive()
	if n.wire.lost != nil {
		go n.link.Close() // this unblocks the sender
	}
	sending.Wait()
}

func (n *near) push(r *round, edits []edit) {
	n.pipeline(func() {
		for _, e := range edits {
			if n.wire.send(request{Verb: verbApply, Edit: e}) && e.needsContent() {
				n.wire.sendFile(n.here, e.Name)
			}
		}
	}, func() {
		for _, e := range edits {
			var done reply
			if !n.wire.receive(&done) {
				return
			}
			if done.Fault == nil {
				n.setThere(e.Name, done.Stamp)
				n.settle(e.Name, pair{e.New, done.Stamp})
			}
			n.noteOutcome(r, e.Name, "written to the target", done.Fault)
		}
	})
}

func (n *near) pull(r *round, edits []edit) {
	// Large files go last, when their folders are there. What gets no placeholder is fetched after all.
	var rest, large []edit
	for _, e := range edits {
		if _, compared := n.aside[e.Name]; e.needsContent() && e.New.Size > eagerSize && !compared {
			large = append(large, e)
		} else {
			rest = append(rest, e)
		}
	}
	n.fetch(r, rest)
	rest = nil
	for _, e := range large {
		if now, ok := n.hollow.place(n.here, e); ok {
			n.settle(e.Name, pair{now, e.New})
		} else {
			rest = append(rest, e)
		}
	}
	n.fetch(r, rest)
}

func (n *near) fetch(r *round, edits []edit) {
	n.pipeline(func() {
		for _, e := range edits {
			if e.needsContent() {
				n.wire.send(request{Verb: verbGet, Edit: edit{Name: e.Name}})
			}
		}
	}, func() {
		for _, e := range edits {
			if n.wire.lost != nil {
				return
			}
			now, err := n.here.apply(e, n.wire.receiveFile)
			if err == nil {
				n.settle(e.Name, pair{now, e.New})
				n.hollow.follow(e, now)
			}
			n.noteOutcome(r, e.Name, "fetched from the target", faultOf(err))
		}
	})
}

// noteOutcome notes in the round how copying a name went, and whether to try it again.
func (n *near) noteOutcome(r *round, name, action string, f *fault) {
	if f == nil {
		delete(n.refused, name)
		return
	}
	n.here.suspect(name)
	switch f.Cause {
	case moved:
		r.again = true
	case occupied:
		n.forget(name) // so that the folder is copied back to the end that deleted it
		r.again = true
	case denied:
		n.refused[name] = n.now(name)
		r.denied = append(r.denied, fmt.Sprintf("%q could not be %s (%s), so the mirror differs there", name, action, f.Text))
	default:
		r.err = cmp.Or(r.err, fmt.Errorf("%q could not be %s, and is tried again at the next sync: %w", name, action, f))
	}
}

const conflictMark = ".hmz-conflict-"

// setAside renames the mirror's version of a name in conflict, so that the target's version can take its place.
func (n *near) setAside(name string) *fault {
	dir, base := path.Split(name)
	if len(base) > 230 { // a name has 255 bytes at most
		base = strings.ToValidUTF8(base[:230], "")
	}
	copied := dir + base + conflictMark + strings.ToLower(rand.Text()[:4])
	if taken := n.now(copied); taken != (pair{}) {
		return &fault{Cause: moved}
	}
	if err := n.here.root.Rename(name, copied); err != nil {
		return faultOf(err)
	}
	if earlier, ok := n.aside[name]; ok {
		n.tellConflict(name, earlier)
	}
	n.aside[name] = copied
	n.forget(name)
	return nil
}

// compareCopies deletes each conflict copy that equals the target's version. The next round sends the
// other copies to the target.
func (n *near) compareCopies(r *round) {
	for name, copied := range n.aside {
		if now := n.now(name); now.Here.Kind == absent && now.There.Kind != absent && n.refused[name] != now {
			continue // the target's version has not arrived yet
		}
		delete(n.aside, name)
		r.again = true
		if n.equal(name, copied) {
			if _, err := n.here.apply(edit{Name: copied, Old: n.here.entries[copied]}, nil); err == nil {
				continue
			}
		}
		n.tellConflict(name, copied)
	}
}

func (n *near) tellConflict(name, copied string) {
	n.notify("%q changed both here and on the target; it now has the target's version, and the other is %q", name, copied)
}

// equal reports whether two files have the same content and the same owner's permissions. It ignores
// the other permissions, which depend on a umask.
func (n *near) equal(name, other string) bool {
	a, b := n.here.entries[name], n.here.entries[other]
	if a.Kind != regular || b.Kind != regular || a.Size != b.Size || (a.Mode^b.Mode)&0o700 != 0 {
		return false
	}
	sum := n.here.sum(name)
	return sum != "" && sum == n.here.sum(other)
}

// sum returns a digest of a file, or "" if it cannot be read.
func (t *tree) sum(name string) string {
	file, _, err := t.open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return ""
	}
	return string(hash.Sum(nil))
}
