package checkpoint

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"hmz.local/core/internal/machine/fence"
)

// objects runs git on the objects of a repository that is being merged. It reads those on
// disk and those that only the checkpoints have, and writes new ones into a scratch.
type objects struct {
	*forest
	ctx     context.Context
	git     trio
	onDisk  string // the git folder
	scanned *node  // what is there; ours has more if it comes of an earlier merge

	scratch *scratch // nil until it is needed
	err     error
}

// open returns nil after a fault, which it keeps.
func (o *objects) open() *scratch {
	if o.scratch == nil && o.err == nil {
		o.err = o.prepare()
	}
	if o.err != nil {
		return nil
	}
	return o.scratch
}

func (o *objects) prepare() error {
	g, err := o.newScratch(o.ctx, o.usesSHA256(o.git.theirs))
	if err != nil {
		return err
	}
	stores := []string{quotedPath(g.path("kept/objects"))}
	if live := filepath.Join(o.onDisk, "objects"); fence.Resolved(live) == live {
		stores = append(stores, quotedPath(live))
	}
	o.scratch = g.with("GIT_ALTERNATE_OBJECT_DIRECTORIES=" + strings.Join(stores, ":"))
	err = os.MkdirAll(g.path("kept/objects"), 0o700)
	written := map[string]bool{}
	for _, git := range []*node{o.git.theirs, o.git.base, o.git.ours} {
		o.walk("objects", o.at(git, "objects"), func(name string, n *node) {
			if !n.is(file) || !objectName().MatchString(name) || o.same(n, o.at(o.scanned, name)) {
				return
			}
			parts := []string{name}
			if strings.HasPrefix(name, "objects/pack/") {
				pack := strings.TrimSuffix(name, filepath.Ext(name))
				parts = []string{pack + ".pack", pack + ".idx"} // one is of no use without the other
			}
			for _, part := range parts {
				if kept := o.at(git, part); kept.is(file) && !written[part] && err == nil {
					written[part], err = true, g.put(o.forest, "kept/"+part, kept)
				}
			}
		})
	}
	if shallow := o.at(o.git.theirs, "shallow"); shallow.is(file) && err == nil {
		err = g.put(o.forest, "shallow", shallow)
	}
	return err
}

// made returns the objects that git has written, by their paths in a git folder.
func (o *objects) made() map[string][]byte {
	if o.scratch == nil {
		return nil
	}
	made := map[string][]byte{}
	folders, _ := os.ReadDir(o.scratch.path("objects"))
	for _, sub := range folders {
		files, _ := os.ReadDir(o.scratch.path("objects/" + sub.Name()))
		for _, object := range files {
			if name := "objects/" + sub.Name() + "/" + object.Name(); objectName().MatchString(name) && o.err == nil {
				made[name], o.err = os.ReadFile(o.scratch.path(name))
			}
		}
	}
	return made
}

func (o *objects) close() {
	if o.scratch != nil {
		o.scratch.close()
	}
}

// quotedPath lets a path with a colon stand in one of git's lists.
func quotedPath(name string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(name) + `"`
}
