package environment

import (
	"context"
	"path"
	"slices"
	"strings"

	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
)

// git syncs neither loose objects, nor refs, nor the index, unless it is set up to. What
// the journal calls done must outlast a power cut, so hmz syncs those that it depends on.

// sync puts some files of a folder on the disk.
func (e *Environment) sync(folder string, names ...string) error {
	dir, err := e.Machine.OpenDir(folder)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync(names)
}

// syncObjects puts on the disk the loose objects that some commits or trees have, and that
// the commit or tree known lacks. known may be "".
func (r *repository) syncObjects(ctx context.Context, known string, tops ...string) error {
	if known != "" {
		tops = append(slices.Clip(tops), "^"+known)
	}
	ids, err := r.fed(tops, "\n").line(ctx, "rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--stdin")
	if err != nil {
		return err
	}
	var names []string
	for id := range strings.FieldsSeq(ids) {
		names = append(names, looseObject(id))
	}
	return r.env.sync(r.commonDir, names...)
}

func looseObject(id string) string { return path.Join("objects", id[:2], id[2:]) }

// syncState puts the index, HEAD and a ref on the disk. ref may be "".
func (r *repository) syncState(ref string) error {
	if err := r.env.sync(r.gitDir, "index", "HEAD"); err != nil {
		return err
	}
	return r.env.sync(r.commonDir, ref)
}

// moveRef is git update-ref, with the result on the disk.
func (r *repository) moveRef(ctx context.Context, reason, ref string, newAndOld ...string) error {
	if err := r.run(ctx, append([]string{"-c", "core.fsync=reference", "update-ref", "-m", reason, ref}, newAndOld...)...); err != nil {
		return err
	}
	return r.syncState(ref)
}

// syncTree puts all that lies at or under name on the disk.
func syncTree(on machine.Machine, folder, name string) error {
	dir, err := on.OpenDir(folder)
	if err != nil {
		return err
	}
	defer dir.Close()
	entries, err := dir.List(bundle.Choice{Names: []string{name}, AnyLink: true})
	if err != nil {
		return err
	}
	var names []string
	for _, e := range entries {
		names = append(names, e.Name)
	}
	return dir.Sync(names)
}
