package mirror

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"
	"golang.org/x/sys/unix"
)

const (
	// eagerSize is the size up to which a file is fetched at once. A larger one gets a placeholder.
	eagerSize = 1 << 20
	// fillTimeout is less than the 45 s after which the kernel breaks a lease and lets the open go on.
	fillTimeout = 35 * time.Second
	staleText   = "hmz could not fetch this file from the target, and this is not its content. Read it with a command instead.\n"
)

// A placeholder is a sparse file under a lease, to be filled when something opens it.
type placeholder struct {
	file  *os.File
	name  string // its name at the far end
	stamp stamp
}

// placeholders holds the mirror's placeholders. It has a lock of its own, so that opening one need not
// wait for a sync.
type placeholders struct {
	link    *yamux.Session
	room    int
	changed atomic.Bool // since they were last saved

	mu      sync.Mutex // guards the rest, and keeps a scan from seeing a file half filled
	waiting map[uint64]*placeholder
	filled  []filling
	stale   []change
}

type filling struct {
	name          string
	before, after stamp
}

func newPlaceholders(link *yamux.Session) *placeholders {
	p := &placeholders{link: link, waiting: map[uint64]*placeholder{}}
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) == nil {
		p.room = int(min(limit.Cur/2, 4096))
	}
	opens := make(chan os.Signal, 1)
	signal.Notify(opens, syscall.SIGIO)
	go func() {
		for range opens {
			go p.fillWanted(time.Now().Add(fillTimeout))
		}
	}()
	return p
}

// place makes an edit with a placeholder, if it can.
func (p *placeholders) place(t *tree, e edit) (now stamp, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.waiting) >= p.room {
		return now, false
	}
	file, err := t.createPart(e.Name)
	if err != nil {
		return now, false
	}
	now, err = t.install(e, file, func(io.Writer) error {
		if !lease(file) {
			return syscall.ENOTSUP
		}
		return file.Truncate(e.New.Size)
	})
	if err != nil {
		file.Close()
		return now, false
	}
	t.set(e.Name, now)
	p.waiting[now.Inode] = &placeholder{file, e.Name, now}
	p.changed.Store(true)
	return now, true
}

// follow updates a placeholder's stamp after its mode was changed to match the far end's.
func (p *placeholders) follow(e edit, now stamp) {
	if !e.ModeOnly {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if one := p.waiting[now.Inode]; one != nil {
		one.stamp = now
	}
}

func (p *placeholders) fillWanted(deadline time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, one := range p.waiting {
		if wanted(one.file) {
			p.fill(one, deadline)
		}
	}
}

// fill fetches a placeholder's content. It writes in place, since the waiting open has found this inode already.
func (p *placeholders) fill(one *placeholder, deadline time.Time) {
	before, _ := stampOpen(one.file)
	if err := p.download(one, deadline); err != nil {
		p.markStale(one)
		return
	}
	after, _ := stampOpen(one.file)
	if before.Mode == after.Mode {
		p.filled = append(p.filled, filling{one.name, before, after})
	}
	p.release(one)
}

func (p *placeholders) download(one *placeholder, deadline time.Time) error {
	stream, err := p.link.Open()
	if err != nil {
		return err
	}
	defer stream.Close()
	_ = stream.SetDeadline(deadline) // this cannot fail on a yamux stream
	w := newWire(stream)
	w.send(request{Verb: verbGet, Edit: edit{Name: one.name}})
	w.flush()
	if err := w.receiveFile(one.file); err != nil {
		return err
	}
	size, _ := one.file.Seek(0, io.SeekCurrent)
	if err := one.file.Truncate(size); err != nil { // the target's file may have shrunk since
		return err
	}
	return setMtime(one.file, one.stamp.Mtime)
}

// markStale gives up on a placeholder. It writes an explanation in it, so that a reader does not get zeros.
func (p *placeholders) markStale(one *placeholder) {
	_ = one.file.Truncate(0) // if these fail, the file is still listed as stale, and is removed
	_, _ = one.file.WriteAt([]byte(staleText), 0)
	_ = setMtime(one.file, one.stamp.Mtime) // so that any later write shows
	now, _ := stampOpen(one.file)
	p.stale = append(p.stale, change{one.name, now})
	p.release(one)
}

func (p *placeholders) release(one *placeholder) {
	delete(p.waiting, one.stamp.Inode)
	p.changed.Store(true)
	one.file.Close()
}

func (p *placeholders) abandon() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, one := range p.waiting {
		p.markStale(one)
	}
}

func (p *placeholders) list() []change {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := slices.Clone(p.stale)
	for _, one := range p.waiting {
		all = append(all, change{one.name, one.stamp})
	}
	return all
}

// scanHere finds the changes in the mirror's folder. It makes sure that no placeholder is among them,
// which would be sent without its content.
func (n *near) scanHere(full bool) error {
	p := n.hollow
	p.mu.Lock()
	defer p.mu.Unlock()
	for disturbed := true; disturbed; full = false {
		delta, err := n.here.changes(full)
		if err != nil {
			return err
		}
		for name := range delta {
			n.pending[name] = true
		}
		for _, f := range p.filled {
			if was := n.base[f.name]; was.Here == f.before {
				n.settle(f.name, pair{f.after, was.There})
			}
		}
		p.filled = nil
		disturbed = n.fillDisturbed(delta)
	}
	if err := n.purge(p.stale); err != nil {
		return err
	}
	p.stale = nil
	return nil
}

// fillDisturbed fills the placeholders that were renamed, linked or given a new mode, while the far
// end still has their content. It releases those that were deleted.
func (n *near) fillDisturbed(delta map[string]stamp) (disturbed bool) {
	p, deadline := n.hollow, time.Now().Add(fillTimeout)
	for name, now := range delta {
		if one := p.waiting[now.Inode]; one != nil {
			p.fill(one, deadline)
			n.here.suspect(name)
			disturbed = true
		}
	}
	for _, one := range p.waiting {
		if n.here.entries[one.name].Inode == one.stamp.Inode {
			continue
		}
		var stat unix.Stat_t
		if unix.Fstat(int(one.file.Fd()), &stat) != nil || stat.Nlink > 0 || wanted(one.file) {
			p.fill(one, deadline) // it was moved out of the mirror, or is being opened
		} else {
			p.release(one)
		}
	}
	return disturbed
}

// purge deletes stale placeholders, wherever they have been moved. It drops their names from the base,
// so that an edit of one is a conflict, and never replaces the target's real file.
func (n *near) purge(hollow []change) error {
	if len(hollow) == 0 {
		return nil
	}
	byInode := map[uint64]change{}
	for _, c := range hollow {
		byInode[c.Stamp.Inode] = c
		n.forget(c.Name)
	}
	for name, now := range n.here.entries {
		c := byInode[now.Inode]
		if !now.sameContent(c.Stamp) {
			continue
		}
		if err := n.here.root.Remove(name); err != nil {
			return fmt.Errorf("removing a placeholder: %w", err)
		}
		n.here.set(name, stamp{})
		n.forget(name)
		if name != c.Name {
			n.notify("%q could not be fetched, so it was not renamed to %q; rename it with a command", c.Name, name)
		}
	}
	return nil
}
