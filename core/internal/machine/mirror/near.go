package mirror

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/signal"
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
	return n.scanHere(false) // watches the new folders now, and not in the first command's time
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
