package mirror

import (
	"crypto/rand"
	"crypto/sha256"
	"io"
	"path"
	"strings"
)

const conflictMark = ".hmz-conflict-"

// setAside renames our version of a name, so that theirs can be taken.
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

// compareCopies drops each copy that equals their version. The next round sends the others.
func (n *near) compareCopies(r *round) {
	for name, copied := range n.aside {
		if now := n.now(name); now.Here.Kind == absent && now.There.Kind != absent && n.refused[name] != now {
			continue // theirs has yet to come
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

// equal leaves out the modes that a umask decides.
func (n *near) equal(name, other string) bool {
	a, b := n.here.entries[name], n.here.entries[other]
	if a.Kind != regular || b.Kind != regular || a.Size != b.Size || (a.Mode^b.Mode)&0o700 != 0 {
		return false
	}
	sum := n.here.sum(name)
	return sum != "" && sum == n.here.sum(other)
}

// sum is empty if the file cannot be read.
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
