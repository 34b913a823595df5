package mirror

import (
	"maps"
	"path"
	"slices"
)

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
