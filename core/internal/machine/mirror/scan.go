package mirror

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// scanHere finds our changes, and sees to it that none of them is a file without its content.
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

// fillDisturbed fills the placeholders that were renamed, linked or given a mode,
// while the far end still has them, and lets go of those that were removed.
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
			p.fill(one, deadline) // it has left the folder
		} else {
			p.release(one)
		}
	}
	return disturbed
}

// purge removes files that lack their content, wherever they are now. Their
// names lose their base, so an edit of such a file is a conflict, and never
// replaces the real one.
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
