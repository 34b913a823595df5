package environment

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/failure"
)

// A survey is what one pass of a transfer finds in the checkout.
type survey struct {
	*transfer
	dir     machine.Dir
	how     pass
	scratch git // has an index in the staging folder
	staged  git // has a copy of the checkout's index

	changes []change        // from where the pass starts to where it goes
	written map[string]bool // the paths that earlier passes took to the plan's To
	index   map[string]indexEntry
	disk    map[string]entry
}

func (t *transfer) survey(ctx context.Context, dir machine.Dir, how pass, written map[string]bool) (*survey, error) {
	s := &survey{transfer: t, dir: dir, how: how, written: written, scratch: t.git(), staged: t.git()}
	s.scratch.index = path.Join(t.r.dir, t.stage(), "index")
	s.staged.index = path.Join(t.r.gitDir, "index.hmz-"+t.plan.Token)
	if err := s.listChanges(ctx); err != nil {
		return nil, err
	}
	var paths []string
	for _, c := range s.changes {
		paths = append(paths, c.path)
	}
	if err := t.writeList(dir, "paths", paths); err != nil {
		return nil, err
	}
	if err := t.git().script(ctx, surveyScript, t.stage(), t.r.gitDir, t.plan.Token); err != nil {
		return nil, err
	}
	var err error
	if s.index, err = s.staged.indexEntries(ctx); err != nil {
		return nil, err
	}
	s.disk, err = s.scratch.onDisk(ctx, dir, t.plan.From, paths)
	return s, err
}

func (s *survey) listChanges(ctx context.Context) (err error) {
	if !s.how.back {
		s.changes, err = s.r.changes(ctx, s.plan.From, s.plan.To)
		return err
	}
	if s.changes, err = s.r.changes(ctx, s.plan.To, s.plan.From); err != nil {
		return err
	}
	ours := maps.Clone(s.written)
	if s.how.index {
		// What the user has since committed or checked out is no longer hmz's to take back.
		committed, err := s.r.changes(ctx, s.plan.From, "HEAD")
		if err != nil {
			return err
		}
		for _, c := range committed {
			delete(ours, c.path)
		}
	}
	s.changes = slices.DeleteFunc(s.changes, func(c change) bool { return !ours[c.path] })
	return nil
}

// isSparse reports whether a sparse checkout leaves the path out.
func (s *survey) isSparse(name string) bool {
	return s.index[name].skipped && !s.disk[name].exists()
}

// mergeFiles returns what each path is to hold. It leaves out those that keep the user's version.
func (s *survey) mergeFiles(ctx context.Context) (map[string]entry, error) {
	paths := map[string]sides{}
	for _, c := range s.changes {
		file := sides{base: c.before().asFile(), ours: s.disk[c.path], theirs: c.after().asFile()}
		switch {
		case s.isSparse(c.path) && s.how.index:
			continue // the index alone takes the change
		case s.isSparse(c.path) && file.theirs.exists():
			file.ours = file.base
		case s.isSparse(c.path):
			return nil, failure.New(failure.Conflict, "%q is to be deleted, but lies outside the sparse checkout; nothing was changed, so add it with git sparse-checkout add", s.r.relative(c.path))
		case !s.how.back && s.written[c.path] && file.ours != file.base:
			file.base = file.theirs // any edit was made to the new version
		}
		paths[c.path] = file
	}
	files, conflicts, err := s.r.mergeEntries(ctx, s.scratch, paths)
	if err != nil {
		return nil, err
	}
	return files, s.refuse(conflicts, paths)
}

// refuse returns an error for the conflicts that the pass does not yield to.
func (s *survey) refuse(conflicts []string, paths map[string]sides) error {
	var names []string
	for _, name := range slices.Sorted(slices.Values(conflicts)) {
		if s.how.yields != nil && s.how.yields(name) {
			continue
		}
		if !paths[name].base.exists() {
			return s.r.noRoom(name, name)
		}
		names = append(names, s.r.relative(name))
	}
	if len(names) == 0 {
		return nil
	}
	return failure.New(failure.Conflict, "git left your files alone, since your uncommitted changes to %s conflict with it; commit or stash them", some(names))
}

// prepareIndex changes the copy of the index, and keeps what the user has staged.
func (s *survey) prepareIndex(ctx context.Context, files map[string]entry) error {
	paths := map[string]sides{}
	for _, c := range s.changes {
		staged := s.index[c.path]
		if staged.unmerged {
			return failure.New(failure.Conflict, "%q has a conflict of yours in it; resolve that first", s.r.relative(c.path))
		}
		merge := sides{base: c.before(), ours: staged.entry, theirs: c.after()}
		if file, merged := files[c.path]; merged && staged.entry != merge.base && staged.entry == s.disk[c.path] {
			merge.base, merge.theirs = staged.entry, file // the user staged the file as it is
		}
		paths[c.path] = merge
	}
	entries, conflicts, err := s.r.mergeEntries(ctx, s.scratch, paths)
	if err != nil {
		return err
	}
	if err := s.refuse(conflicts, paths); err != nil {
		return err
	}
	if err := s.staged.setEntries(ctx, entries); err != nil {
		return err
	}
	var marked marks
	var objects []string
	for name, e := range entries {
		if s.index[name].skipped {
			marked.skipped = append(marked.skipped, name)
		}
		if s.index[name].assumed {
			marked.assumed = append(marked.assumed, name)
		}
		if e.exists() {
			objects = append(objects, looseObject(e.id)) // one that a merge has made is in no commit
		}
	}
	if err := s.staged.mark(ctx, marked); err != nil {
		return err
	}
	if err := s.r.env.sync(s.r.commonDir, objects...); err != nil {
		return err
	}
	return s.r.env.sync(s.r.gitDir, path.Base(s.staged.index))
}

// stageFiles writes the new files in the staging folder, with the lists that switchScript follows.
func (s *survey) stageFiles(ctx context.Context, files map[string]entry) error {
	lists := map[string][]string{}
	moves, deleted := map[string]entry{}, map[string]bool{}
	var added []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		old, file := s.disk[name], files[name]
		switch {
		case file == old:
		case !file.exists():
			deleted[name] = true
			lists["deletions"] = append(lists["deletions"], name)
		case !old.exists():
			moves[name] = file
			added = append(added, name)
		default:
			moves[name] = file
		}
	}
	if err := s.r.checkRoom(s.dir, added, deleted); err != nil {
		return err
	}
	lists["moves"] = slices.Sorted(maps.Keys(moves))
	lists["emptied"] = s.foldersAbove(lists["deletions"])
	for _, c := range s.changes {
		if c.newMode == nestedMode {
			lists["submodules"] = append(lists["submodules"], c.path)
		}
	}
	for list, paths := range lists {
		if err := s.writeList(s.dir, list, paths); err != nil {
			return err
		}
	}
	if err := s.keepLossy(ctx, slices.Concat(lists["moves"], lists["deletions"])); err != nil {
		return err
	}
	tree := s.plan.To
	if s.how.back {
		tree = s.plan.From
	}
	if err := s.checkOut(ctx, tree, "new", moves); err != nil {
		return err
	}
	return s.seal(moves, lists["deletions"])
}

// seal gives the staged files their permissions, and puts them on the disk before any takes another's place.
func (s *survey) seal(files map[string]entry, deletions []string) error {
	renamed := map[string]string{}
	for _, name := range deletions {
		renamed[s.disk[name].id] = name
	}
	var heirs []machine.Heir
	var staged []string
	for name, file := range files {
		heir := machine.Heir{Name: path.Join(s.stage(), "new", name), Of: name}
		staged = append(staged, heir.Name)
		if !s.disk[name].exists() {
			heir.Of = cmp.Or(renamed[file.id], name)
		}
		var known bool
		heir.Mode, known = s.keptMode(heir.Of, s.disk[heir.Of], file)
		if mode, isGiven := s.modes[name]; isGiven && file.isRegular() && !s.how.back {
			heir.Mode, known = mode, true
		}
		if known {
			heirs = append(heirs, heir)
		}
	}
	if err := s.dir.Inherit(heirs); err != nil {
		return err
	}
	return s.dir.Sync(staged)
}

// checkOut writes files in a folder of the stage, through the filters of a tree.
func (s *survey) checkOut(ctx context.Context, tree, folder string, files map[string]entry) error {
	if len(files) == 0 {
		return nil
	}
	if err := s.scratch.run(ctx, "read-tree", tree); err != nil {
		return err
	}
	if err := s.scratch.setEntries(ctx, files); err != nil {
		return err
	}
	prefix := "--prefix=" + path.Join(s.stage(), folder) + "/"
	return s.scratch.fed(slices.Sorted(maps.Keys(files)), "\x00").run(ctx, "checkout-index", "--force", prefix, "-z", "--stdin")
}

// keptMode returns the permissions that a replaced file keeps, such as 0600. Of those,
// git knows only whether a file can be run.
func (s *survey) keptMode(name string, old, file entry) (mode fs.FileMode, keeps bool) {
	if !old.isRegular() || !file.isRegular() {
		return 0, false
	}
	info, err := s.dir.Lstat(name)
	if err != nil || !info.Mode().IsRegular() {
		return 0, false
	}
	mode = info.Mode().Perm()
	switch {
	case old.mode == file.mode:
	case file.mode == "100755":
		mode |= mode & 0o444 >> 2
	default:
		mode &^= 0o111
	}
	return mode, true
}

// foldersAbove returns the folders that deleting paths may leave empty, innermost first.
// The environment's own folder stays.
func (s *survey) foldersAbove(paths []string) []string {
	folders := map[string]bool{}
	for _, name := range paths {
		for name = path.Dir(name); name != "." && !strings.HasPrefix(s.r.prefix, name+"/"); name = path.Dir(name) {
			folders[name] = true
		}
	}
	sorted := slices.Sorted(maps.Keys(folders))
	slices.Reverse(sorted)
	return sorted
}
