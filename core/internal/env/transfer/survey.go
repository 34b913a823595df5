package transfer

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/failure"
)

// A survey is what one pass of a transfer finds in the checkout.
type survey struct {
	*Transfer
	dir     machine.Dir
	how     Pass
	scratch git.Runner // has an index in the staging folder
	staged  git.Runner // has a copy of the checkout's index

	changes []git.Change    // from where the pass starts to where it goes
	written map[string]bool // the paths that earlier passes took to the plan's To
	index   map[string]git.IndexEntry
	disk    map[string]git.Entry
}

func (t *Transfer) survey(ctx context.Context, dir machine.Dir, how Pass, written map[string]bool) (*survey, error) {
	s := &survey{Transfer: t, dir: dir, how: how, written: written, scratch: t.Repo.WritingFiles(), staged: t.Repo.WritingFiles()}
	s.scratch.Index = path.Join(t.Repo.Dir, t.stage(), "index")
	s.staged.Index = path.Join(t.Repo.GitDir, "index.hmz-"+t.Plan.Token)
	if err := s.listChanges(ctx); err != nil {
		return nil, err
	}
	paths := git.Paths(s.changes)
	if err := t.writeList(dir, "paths", paths); err != nil {
		return nil, err
	}
	if err := t.Repo.WritingFiles().Script(ctx, surveyScript, t.stage(), t.Repo.GitDir, t.Plan.Token); err != nil {
		return nil, err
	}
	var err error
	if s.index, err = s.staged.IndexEntries(ctx); err != nil {
		return nil, err
	}
	s.disk, err = s.scratch.OnDisk(ctx, dir, t.Plan.From, paths)
	return s, err
}

// listChanges sets the changes that the pass is to make. A pass that goes back changes only what the transfer
// wrote.
func (s *survey) listChanges(ctx context.Context) (err error) {
	if !s.how.back {
		s.changes, err = s.Repo.Changes(ctx, s.Plan.From, s.Plan.To)
		return err
	}
	if s.changes, err = s.Repo.Changes(ctx, s.Plan.To, s.Plan.From); err != nil {
		return err
	}
	ours := maps.Clone(s.written)
	if s.how.Index {
		// What the user has since committed or checked out is no longer hmz's to take back.
		committed, err := s.Repo.Changes(ctx, s.Plan.From, "HEAD")
		if err != nil {
			return err
		}
		for _, c := range committed {
			delete(ours, c.Path)
		}
	}
	s.changes = slices.DeleteFunc(s.changes, func(c git.Change) bool { return !ours[c.Path] })
	return nil
}

// isSparse reports whether a sparse checkout leaves the path out.
func (s *survey) isSparse(name string) bool {
	return s.index[name].Skipped && !s.disk[name].Exists()
}

// mergeFiles returns what each path is to hold. It leaves out those that keep the user's version.
func (s *survey) mergeFiles(ctx context.Context) (map[string]git.Entry, error) {
	paths := map[string]git.Sides{}
	for _, c := range s.changes {
		file := git.Sides{Base: c.Before().AsFile(), Ours: s.disk[c.Path], Theirs: c.After().AsFile()}
		switch {
		case s.isSparse(c.Path) && s.how.Index:
			continue // the index alone takes the change
		case s.isSparse(c.Path) && file.Theirs.Exists():
			file.Ours = file.Base
		case s.isSparse(c.Path):
			return nil, failure.New(failure.Conflict, "%q is to be deleted, but lies outside the sparse checkout; nothing was changed, so add it with git sparse-checkout add", s.Repo.Relative(c.Path))
		case !s.how.back && s.written[c.Path] && file.Ours != file.Base:
			file.Base = file.Theirs // any edit was made to the new version
		}
		paths[c.Path] = file
	}
	files, conflicts, err := s.Repo.MergeEntries(ctx, s.scratch, paths)
	if err != nil {
		return nil, err
	}
	return files, s.refuse(conflicts, paths)
}

// refuse returns an error that names the conflicts, unless the pass may leave the user's version of each.
func (s *survey) refuse(conflicts []string, paths map[string]git.Sides) error {
	var names []string
	for _, name := range slices.Sorted(slices.Values(conflicts)) {
		if s.how.Yields != nil && s.how.Yields(name) {
			continue
		}
		if !paths[name].Base.Exists() {
			return NoRoomError(s.Repo, name, name)
		}
		names = append(names, s.Repo.Relative(name))
	}
	if len(names) == 0 {
		return nil
	}
	return failure.New(failure.Conflict, "git left your files alone, since your uncommitted changes to %s conflict with it; commit or stash them", git.QuoteNames(names))
}

// prepareIndex changes the copy of the index, and keeps what the user has staged.
func (s *survey) prepareIndex(ctx context.Context, files map[string]git.Entry) error {
	paths := map[string]git.Sides{}
	for _, c := range s.changes {
		staged := s.index[c.Path]
		if staged.Unmerged {
			return failure.New(failure.Conflict, "%q has a conflict of yours in it; resolve that first", s.Repo.Relative(c.Path))
		}
		merge := git.Sides{Base: c.Before(), Ours: staged.Entry, Theirs: c.After()}
		if file, merged := files[c.Path]; merged && staged.Entry != merge.Base && staged.Entry == s.disk[c.Path] {
			merge.Base, merge.Theirs = staged.Entry, file // the user staged the file as it is
		}
		paths[c.Path] = merge
	}
	entries, conflicts, err := s.Repo.MergeEntries(ctx, s.scratch, paths)
	if err != nil {
		return err
	}
	if err := s.refuse(conflicts, paths); err != nil {
		return err
	}
	if err := s.staged.SetEntries(ctx, entries); err != nil {
		return err
	}
	var marked git.Marks
	var objects []string
	for name, e := range entries {
		if s.index[name].Skipped {
			marked.Skipped = append(marked.Skipped, name)
		}
		if s.index[name].Assumed {
			marked.Assumed = append(marked.Assumed, name)
		}
		if e.Exists() {
			objects = append(objects, git.LooseObject(e.ID)) // one that a merge has made is in no commit
		}
	}
	if err := s.staged.SetMarks(ctx, marked); err != nil {
		return err
	}
	if err := s.Repo.Env.Sync(s.Repo.CommonDir, objects...); err != nil {
		return err
	}
	return s.Repo.Env.Sync(s.Repo.GitDir, path.Base(s.staged.Index))
}

// stageFiles writes the new files in the staging folder, with the lists that switchScript follows.
func (s *survey) stageFiles(ctx context.Context, files map[string]git.Entry) error {
	lists := map[string][]string{}
	moves, deleted := map[string]git.Entry{}, map[string]bool{}
	var added []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		old, file := s.disk[name], files[name]
		switch {
		case file == old:
		case !file.Exists():
			deleted[name] = true
			lists["deletions"] = append(lists["deletions"], name)
		case !old.Exists():
			moves[name] = file
			added = append(added, name)
		default:
			moves[name] = file
		}
	}
	if err := checkRoom(s.Repo, s.dir, added, deleted); err != nil {
		return err
	}
	lists["moves"] = slices.Sorted(maps.Keys(moves))
	lists["emptied"] = s.foldersAbove(lists["deletions"])
	for _, c := range s.changes {
		if c.NewMode == git.NestedMode {
			lists["submodules"] = append(lists["submodules"], c.Path)
		}
	}
	for list, paths := range lists {
		if len(paths) == 0 {
			continue // a missing list counts as empty, and each that is written costs a sync
		}
		if err := s.writeList(s.dir, list, paths); err != nil {
			return err
		}
	}
	if err := s.keepLossy(ctx, slices.Concat(lists["moves"], lists["deletions"])); err != nil {
		return err
	}
	tree := s.Plan.To
	if s.how.back {
		tree = s.Plan.From
	}
	if err := s.checkOut(ctx, tree, "new", moves); err != nil {
		return err
	}
	return s.setModesAndSync(moves, lists["deletions"])
}

// setModesAndSync gives the staged files their permissions, and puts them on the disk before any takes another's place.
func (s *survey) setModesAndSync(files map[string]git.Entry, deletions []string) error {
	renamed := map[string]string{}
	for _, name := range deletions {
		renamed[s.disk[name].ID] = name
	}
	var heirs []machine.Heir
	var staged []string
	for name, file := range files {
		heir := machine.Heir{Name: path.Join(s.stage(), "new", name), Of: name}
		staged = append(staged, heir.Name)
		if !s.disk[name].Exists() {
			heir.Of = cmp.Or(renamed[file.ID], name)
		}
		var known bool
		heir.Mode, known = s.keptMode(heir.Of, s.disk[heir.Of], file)
		if mode, isGiven := s.Modes[name]; isGiven && file.IsRegular() && !s.how.back {
			heir.Mode = mode
			known = true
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
func (s *survey) checkOut(ctx context.Context, tree, folder string, files map[string]git.Entry) error {
	if len(files) == 0 {
		return nil
	}
	if err := s.scratch.Run(ctx, "read-tree", tree); err != nil {
		return err
	}
	if err := s.scratch.SetEntries(ctx, files); err != nil {
		return err
	}
	prefix := "--prefix=" + path.Join(s.stage(), folder) + "/"
	return s.scratch.WithInput(slices.Sorted(maps.Keys(files)), "\x00").Run(ctx, "checkout-index", "--force", prefix, "-z", "--stdin")
}

// keptMode returns the permissions that the new version of a file takes over from the old, such as 0600. git
// itself knows only whether a file can be run.
func (s *survey) keptMode(name string, old, file git.Entry) (mode fs.FileMode, keeps bool) {
	if !old.IsRegular() || !file.IsRegular() {
		return 0, false
	}
	info, err := s.dir.Lstat(name)
	if err != nil || !info.Mode().IsRegular() {
		return 0, false
	}
	mode = info.Mode().Perm()
	switch {
	case old.Mode == file.Mode:
	case file.Mode == "100755":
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
		for name = path.Dir(name); name != "." && !strings.HasPrefix(s.Repo.Prefix, name+"/"); name = path.Dir(name) {
			folders[name] = true
		}
	}
	sorted := slices.Sorted(maps.Keys(folders))
	slices.Reverse(sorted)
	return sorted
}

// keepLossy keeps those of the files to be replaced that git could not write again as they are.
// A filter may drop something for good, as one that strips a notebook's outputs does.
func (s *survey) keepLossy(ctx context.Context, replaced []string) error {
	replaced = slices.DeleteFunc(replaced, func(name string) bool { return !s.disk[name].IsRegular() })
	ids, err := s.Repo.HashFiles(ctx, replaced, "--no-filters")
	if err != nil {
		return err
	}
	converted := map[string]git.Entry{}
	for i, id := range ids {
		if stored := s.disk[replaced[i]]; id != stored.ID {
			converted[replaced[i]] = stored
		}
	}
	if err := s.checkOut(ctx, s.Plan.From, "old", converted); err != nil {
		return err
	}
	lossy := slices.DeleteFunc(slices.Sorted(maps.Keys(converted)), func(name string) bool {
		return environment.DigestOf(s.dir, name) == environment.DigestOf(s.dir, path.Join(s.stage(), "old", name))
	})
	return s.KeepReplaced(ctx, lossy)
}

// checkRoom refuses to add a file where there is one that is not to be deleted.
func checkRoom(r *git.Repo, dir fs.ReadLinkFS, added []string, deleted map[string]bool) error {
	for _, name := range added {
		if found := InTheWay(dir, name, deleted); found != "" {
			return NoRoomError(r, name, found)
		}
	}
	return nil
}

// NoRoomError is the refusal to write the new file name over found, which git does not track.
func NoRoomError(r *git.Repo, name, found string) error {
	return failure.New(failure.Conflict, "the new %q would replace %q, which git ignores or does not track there; nothing was changed, so move that away first",
		r.Relative(name), r.Relative(found))
}

// InTheWay returns a file at, above or below name that is not to be deleted, or "".
func InTheWay(dir fs.ReadLinkFS, name string, deleted map[string]bool) string {
	for end := range len(name) + 1 {
		if end < len(name) && name[end] != '/' {
			continue
		}
		switch info, err := dir.Lstat(name[:end]); {
		case err != nil, deleted[name[:end]]:
			return ""
		case !info.IsDir():
			return name[:end]
		}
	}
	entries, _ := fs.ReadDir(dir, name)
	for _, entry := range entries {
		if found := InTheWay(dir, path.Join(name, entry.Name()), deleted); found != "" {
			return found
		}
	}
	return ""
}
