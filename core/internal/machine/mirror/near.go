package mirror

import (
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path"
	"slices"
	"sync"
	"syscall"

	"github.com/hashicorp/yamux"

	"hmz.local/sdk/plugin/failure"
)

// A pair is one name's stamps at both ends.
type pair struct{ Here, There stamp }

// near is the end in the mirror's folder.
type near struct {
	link   *yamux.Session // to the far end
	hollow *placeholders

	mu      sync.Mutex // guards the rest
	claim   *claim     // nil unless open
	wire    *wire
	here    *tree
	there   map[string]stamp
	base    map[string]pair   // each name's stamps when the two ends last agreed
	pending map[string]bool   // names that may differ from base
	refused map[string]pair   // each name's stamps when copying it was denied; it is tried again once they change
	aside   map[string]string // the copies of names in conflict, until they are compared
	unsaved bool
	notices []string
}

func serveNear(session *yamux.Session) {
	signal.Ignore(syscall.SIGPIPE) // the base is saved even if the host has gone
	splice, err := session.Accept()
	if err != nil {
		return
	}
	n := &near{link: multiplex(yamux.Client, splice)}
	n.hollow = newPlaceholders(n.link)
	stopped := make(chan os.Signal, 1)
	signal.Notify(stopped, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	go func() {
		for {
			stream, err := session.Accept()
			if err != nil {
				stopped <- syscall.SIGHUP
				return
			}
			go func() {
				defer stream.Close()
				var c call
				if gob.NewDecoder(stream).Decode(&c) == nil {
					_ = gob.NewEncoder(stream).Encode(n.answer(c)) // the host may have given up
				}
			}()
		}
	}()
	<-stopped
	go session.Close() // in a goroutine, since Close waits for a blocked read of stdin
	n.answer(call{Verb: verbClose})
}

func (n *near) answer(c call) (a answer) {
	n.mu.Lock()
	defer n.mu.Unlock()
	var err error
	switch {
	case c.Verb == verbOpen:
		if err = n.open(c); err == nil {
			a.Dir = n.here.dir
		}
	case n.claim == nil:
		err = gone("near")
	case c.Verb == verbSync:
		err = n.sync(c.Full)
		a.Notices = n.notices
		n.notices = nil
	default:
		err = n.close(c.Discard)
	}
	a.Failure = failure.From(err)
	return a
}

func (n *near) open(c call) error {
	held, err := claimFolder(c)
	if err != nil {
		return err
	}
	stream, err := n.link.Open()
	if err != nil {
		return gone("far")
	}
	n.wire = newWire(stream)
	n.wire.send(request{Verb: verbOpen, Edit: edit{Name: held.Shadow, New: identify(held.Shadow)}})
	n.wire.flush()
	var r reply
	if !n.wire.receive(&r) {
		return gone("far")
	} else if r.Fault != nil {
		return r.Fault
	}
	last, err := held.adopt()
	if err != nil {
		return err
	}
	if n.here, err = openTree(held.Shadow); err != nil {
		return err
	}
	n.there = map[string]stamp{}
	n.base = map[string]pair{}
	n.pending = map[string]bool{}
	n.refused = map[string]pair{}
	n.aside = map[string]string{}
	if err := n.scanHere(true); err != nil {
		return err
	}
	for name, was := range last.Base {
		if n.here.entries[name].Kind != absent { // a name that is missing here is fetched again, and not deleted on the target
			n.base[name] = was
		}
	}
	if err := n.purge(last.Hollow); err != nil {
		return err
	}
	n.claim = held
	if err := n.sync(true); err != nil {
		return err
	}
	return n.scanHere(false) // start watching the new folders now, so that the first command is not slowed
}

func (n *near) sync(full bool) error {
	err := n.reconcile(full)
	if n.wire.lost != nil {
		err = gone("far")
	} else if f, ok := errors.AsType[*fault](err); ok && f.Cause == tooMany {
		err = failure.New(failure.Limit, "%s", f.Text)
	}
	if n.hollow.changed.Swap(false) || n.unsaved && (full || err != nil) {
		err = errors.Join(err, n.save())
	}
	return err
}

func (n *near) save() error {
	if err := n.claim.save(saved{n.base, n.hollow.list()}); err != nil {
		return fmt.Errorf("saving the mirror's state: %w", err)
	}
	n.unsaved = false
	return nil
}

func (n *near) close(discard bool) error {
	defer func() { n.claim = nil }()
	_ = n.scanHere(false) // releases placeholders that were replaced; an error would recur in the scan below
	n.hollow.abandon()
	err := n.scanHere(true)
	if err == nil && discard && !n.holdsEdits() {
		return n.claim.discard()
	}
	return errors.Join(err, n.save())
}

func (n *near) holdsEdits() bool {
	for name := range n.pending {
		if now := n.here.entries[name]; now.Kind != absent && now != n.base[name].Here {
			return true
		}
	}
	return false
}

func (n *near) notify(format string, args ...any) {
	n.notices = append(n.notices, fmt.Sprintf(format, args...))
}

// A plan is one round's work. Each list is in the order of doing.
type plan struct {
	pulls, pushes []edit
	conflicts     []string
}

func (n *near) now(name string) pair { return pair{n.here.entries[name], n.there[name]} }

// settle notes in the base that both ends agree on a name.
func (n *near) settle(name string, agreed pair) {
	n.base[name] = agreed
	n.unsaved = true
	if agreed == (pair{}) {
		delete(n.base, name)
	}
}

// forget makes whatever either end has under a name count as new.
func (n *near) forget(name string) {
	n.settle(name, pair{})
	n.pending[name] = true
}

// changed returns the names that each end has changed. A name that still exists marks its parents as
// changed too, so that it is not deleted when the other end has deleted a parent.
func (n *near) changed() (ours, theirs map[string]bool) {
	ours, theirs = map[string]bool{}, map[string]bool{}
	mark := func(side map[string]bool, name string, now stamp) {
		side[name] = true
		for name = path.Dir(name); now.Kind != absent && name != "."; name = path.Dir(name) {
			side[name] = true
		}
	}
	for name := range n.pending {
		now, was := n.now(name), n.base[name]
		if now.Here != was.Here {
			mark(ours, name, now.Here)
		}
		// A .git folder is never pushed, so whenever it differs, the target's is taken.
		if now.There != was.There || now != was && isGit(name) && now.There.Kind == folder {
			mark(theirs, name, now.There)
		}
	}
	return ours, theirs
}

func (n *near) plan() (p plan) {
	ours, theirs := n.changed()
	n.pending = maps.Clone(ours)
	maps.Copy(n.pending, theirs)
	var pulls, pushes ordered
	held := map[string]bool{} // names that cannot be copied in this round, which blocks all below them too
	for _, copied := range n.aside {
		held[copied] = true
	}
	for _, name := range slices.Sorted(maps.Keys(n.pending)) {
		now, was := n.now(name), n.base[name]
		here, there := now.Here, now.There
		refused, wasRefused := n.refused[name]
		if here.Kind == absent && there.Kind == folder && ours[name] && theirs[name] {
			wasRefused = false // it was the removal that was denied, and now the folder is wanted back
		}
		switch {
		case here == there && here.Kind != regular:
			n.settle(name, now)
		case held[name] || held[path.Dir(name)] || wasRefused && refused == now:
			held[name] = here.Kind != folder || there.Kind != folder
		case here.Kind == folder && there.Kind == folder:
			if there == was.There {
				pushes.add(name, there, here, was.Here)
			} else {
				pulls.add(name, here, there, was.There)
			}
		case !ours[name] || theirs[name] && here.Kind == absent:
			pulls.add(name, here, there, was.There)
		case theirs[name] && there.Kind != absent:
			p.conflicts = append(p.conflicts, name)
			held[name] = true
		case !isGit(name) || here.Kind != folder:
			pushes.add(name, there, here, was.Here)
		}
	}
	p.pulls, p.pushes = pulls.edits(), pushes.edits()
	return p
}

// ordered puts removals first, children before their parents.
type ordered struct{ removals, others []edit }

// add adds the edits that turn the receiver's old into the sender's now. was is the sender's stamp in the base.
func (o *ordered) add(name string, old, now, was stamp) {
	if old.Kind != absent && (now.Kind == absent || (old.Kind == folder) != (now.Kind == folder)) {
		o.removals = append(o.removals, edit{Name: name, Old: old})
		old = stamp{}
	}
	if now.Kind != absent {
		o.others = append(o.others, edit{name, old, now, old.Kind == regular && now.sameContent(was) && now.Mode != was.Mode})
	}
}

func (o *ordered) edits() []edit {
	slices.Reverse(o.removals)
	return append(o.removals, o.others...)
}
