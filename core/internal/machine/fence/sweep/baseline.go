package sweep

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/facts"
	"hmz.local/core/internal/machine/fence/safefile"
)

// A baseline is how the guarded files of one process should be. It is stored with gob, so its fields keep their names.
type baseline struct {
	Scope  Scope
	Guards map[string]Guard // by path: the scope's own, and those of the repositories that existed
	Repos  map[string]bool
	States map[string]state // by path, for the guarded paths that existed
	// Spared are the paths that a grant lets this process, or one that runs at the same time, write by name.
	Spared []string
}

// A peer is another running process that guards files in the same folders. Its baseline counts only if it is busy.
type peer struct {
	*baseline
	// resting is its watch, if it was idle when last asked. Asking takes system calls, so it is left until the answer matters.
	resting *Watch
	asked   bool
}

func (p *peer) isBusy() bool {
	if p.resting != nil && !p.asked && !p.resting.isIdle() {
		p.resting = nil
	}
	p.asked = true
	return p.resting == nil
}

// newBaseline notes how the files are now. For a file that another running process guards too, it copies that
// process's baseline. Otherwise, what that process has planted so far would pass for the user's.
func newBaseline(scope Scope, found searchResult, others []*peer) *baseline {
	b := &baseline{Scope: scope, Guards: map[string]Guard{}, Repos: found.repos(), States: map[string]state{}, Spared: slices.Clone(scope.Granted)}
	for _, other := range others {
		for _, path := range other.Scope.Granted {
			if !slices.Contains(b.Spared, path) && other.isBusy() {
				b.Spared = append(b.Spared, path)
			}
		}
	}
	known := obstacles{}
	for queue := slices.Concat(scope.Guards, scope.guardsOf(found, nil)); len(queue) > 0; queue = queue[1:] {
		guard := queue[0]
		if _, has := b.Guards[guard.Path]; has {
			continue
		}
		was, inherited := inherit(guard, others)
		if !inherited {
			blocker := known.to(filepath.Dir(guard.Path), guard.Tree)
			if blocker.locked || blocker.isLink {
				continue // the user made the link or locked the folder, so what lies behind it cannot be guarded
			}
			if blocker.stop == "" {
				was = readState(guard, scope.Skipped, nil)
			}
		}
		b.Guards[guard.Path] = guard
		if was != nil {
			b.States[guard.Path] = was
		}
		if guard.Top != "" {
			queue = append(queue, scope.ledTo(guard, was)...)
		}
	}
	return b
}

// inherit returns the state of a guarded path in the baseline of another busy process, if one has it.
func inherit(guard Guard, others []*peer) (was state, ok bool) {
	for _, other := range others {
		if was, ok := other.stateOf(guard); ok && other.isBusy() {
			return was, true
		}
	}
	return nil, false
}

// stateOf returns how a guarded path should be, if the baseline has a say in that.
func (b *baseline) stateOf(guard Guard) (was state, ok bool) {
	if slices.ContainsFunc(b.Spared, func(path string) bool { return fence.Within(path, guard.Path) }) {
		return nil, false
	}
	if _, has := b.Guards[guard.Path]; has {
		return b.States[guard.Path], true
	}
	// Nothing counts as the user's in a repository that was made after the process started.
	return nil, guard.Repo != "" && !b.Repos[guard.Repo] && b.Scope.rootOf(guard.Repo) != ""
}

// sweep brings the guarded files back to the baseline, including those of the repositories that were just found.
func (b *baseline) sweep(found searchResult) (undone []Undone) {
	for _, dir := range found.gitDirs {
		if !b.Repos[dir] {
			b.followMove(dir)
		}
	}
	guards := slices.Collect(maps.Values(b.Guards))
	for _, guard := range b.Scope.guardsOf(found, b.settled()) {
		if _, has := b.Guards[guard.Path]; !has {
			guards = append(guards, guard)
		}
	}
	// Outer paths go first, so that nothing is set aside into one that is yet to be swept.
	slices.SortFunc(guards, func(x, y Guard) int { return cmp.Compare(x.Path, y.Path) })
	known := obstacles{}
	repos := found.repos()
	for _, guard := range guards {
		if slices.Contains(b.Spared, guard.Path) {
			continue
		}
		if u, acted := b.sweepOne(guard, known, repos); acted {
			undone = append(undone, u)
			clear(known)
		}
	}
	return undone
}

// followMove moves a known repository's guards to gitDir, if the repository has been moved there. It recognises the
// repository by its config file, whose stamp does not change when a folder above it is renamed.
func (b *baseline) followMove(gitDir string) {
	var stat unix.Stat_t
	if unix.Lstat(gitDir+"/config", &stat) != nil {
		return
	}
	for old := range b.Repos {
		config := b.Guards[old+"/config"]
		top, sameName := strings.CutSuffix(gitDir, strings.TrimPrefix(old, config.Top))
		if config.Top == "" || !sameName || !b.States[config.Path]["."].Stamp.Equals(facts.StampOf(&stat)) || safefile.Exists(config.Path) {
			continue
		}
		for _, guard := range slices.Collect(maps.Values(b.Guards)) {
			if guard.Repo != old || !fence.Within(guard.Path, config.Top) {
				continue
			}
			was := b.States[guard.Path]
			guard.Path = top + strings.TrimPrefix(guard.Path, config.Top)
			guard.Repo = gitDir
			guard.Top = top
			guard.Tree = b.Scope.rootOf(gitDir)
			b.Guards[guard.Path] = guard
			if was != nil {
				b.States[guard.Path] = was
			}
		}
		b.Repos[gitDir] = true
		return
	}
}

// settled returns the repositories whose guards the baseline has already. It leaves out a .git that
// was a file or an empty folder, since that may have become a git folder.
func (b *baseline) settled() map[string]bool {
	settled := map[string]bool{}
	for repo := range b.Repos {
		_, settled[repo] = b.Guards[repo+"/hooks"]
		settled[repo] = settled[repo] || b.Scope.Skipped[repo+"/hooks"]
	}
	return settled
}

func (b *baseline) sweepOne(guard Guard, known obstacles, repos map[string]bool) (_ Undone, acted bool) {
	was := b.States[guard.Path]
	blocker := known.to(filepath.Dir(guard.Path), guard.Tree)
	for blocker.locked && os.Chmod(blocker.stop, 0o700) == nil { // a folder that cannot be entered may hide a changed file
		clear(known)
		blocker = known.to(filepath.Dir(guard.Path), guard.Tree)
	}
	var now state
	switch {
	case blocker.stop == "":
		now = readState(guard, b.Scope.Skipped, was)
	case blocker.locked, len(blocker.stop) <= len(cmp.Or(guard.Top, guard.Tree)):
		return Undone{}, false // the whole tree or repository is gone
	case blocker.isLink && safefile.Exists(guard.Path), !blocker.missing && was != nil && isWanted(guard):
		// A link or a file has replaced a folder above the guarded path. Set that aside, and never a file that
		// the link leads to.
		if !isWanted(guard) {
			was = nil
		}
		return undo(guard, blocker.stop, verdict{aside: []string{"."}, back: was}), true
	}
	if now == nil && (was == nil || !isWanted(guard)) {
		return Undone{}, false
	}
	j := judge{Guard: guard, was: b.lessSpared(guard, was), now: b.lessSpared(guard, now), twin: b.twinOf(guard), repos: repos, scope: &b.Scope}
	v := j.verdict()
	if len(v.aside) == 0 && (len(v.back) == 0 || !isWanted(guard)) {
		return Undone{}, false
	}
	u := undo(guard, guard.Path, v)
	u.WasThere = len(v.back) > 0 || len(v.aside) > 1 && was != nil
	return u, true
}

// isWanted reports whether a guarded path that was deleted should be put back. It should not if the
// repository or folder that it belonged to was deleted with it.
func isWanted(guard Guard) bool {
	switch {
	case guard.Kind == GitPointer && guard.Top != "":
		return false
	case guard.Repo != "" && fence.Within(guard.Path, guard.Repo):
		return obstacleAt(guard.Repo).stop == "" && safefile.Exists(guard.Repo+"/HEAD")
	case guard.Repo != "":
		return safefile.Exists(guard.Repo)
	case guard.Kind == GitPointer, guard.Kind == Link:
		return safefile.Exists(filepath.Dir(guard.Path))
	}
	return true
}

// twinOf returns the state of the guard's twin. A twin that a mount keeps read-only is not in the
// baseline, and cannot have changed, so it is read now.
func (b *baseline) twinOf(guard Guard) state {
	if guard.Twin == "" || guard.Twin == guard.Path {
		return nil
	}
	if b.Scope.Skipped[guard.Twin] {
		return readState(Guard{Path: guard.Twin, Kind: guard.Kind}, nil, nil)
	}
	return b.States[guard.Twin]
}

// lessSpared returns a state without the spared paths, and without the folders that lead to them.
func (b *baseline) lessSpared(guard Guard, all state) state {
	spared := slices.DeleteFunc(slices.Clone(b.Spared), func(path string) bool { return !fence.Within(path, guard.Path) })
	if len(spared) == 0 {
		return all
	}
	kept := state{}
	for name, e := range all {
		path := filepath.Join(guard.Path, name)
		if !fence.WithinAny(path, spared) && (!e.Mode.IsDir() || !overlap([]string{path}, spared)) {
			kept[name] = e
		}
	}
	return kept
}

// How much content a baseline keeps, of one file and of one guarded path. A larger file can be set
// aside, but not put back.
const (
	maxFile  = 4 << 20
	maxGuard = 16 << 20
)

// A state is everything at a guarded path, by relative name; the path itself is ".". It is empty if
// nothing is there. It is never modified.
type state map[string]entry

type entry struct {
	Mode     fs.FileMode
	UID, GID int
	Content  []byte // of a file, or where a link leads
	Partial  bool   // it is too large, or could not be read
	Stamp    facts.Stamp
}

func (e entry) isLink() bool { return e.Mode&fs.ModeSymlink != 0 }

func (e entry) equals(other entry) bool {
	switch {
	case e.Mode.IsDir():
		return other.Mode.IsDir() && e.Partial == other.Partial
	case e.Partial || other.Partial:
		return e.Stamp.Equals(other.Stamp)
	}
	return e.Mode == other.Mode && bytes.Equal(e.Content, other.Content)
}

// A reader makes the state of one guarded path.
type reader struct {
	guard   Guard
	skipped map[string]bool
	earlier state // files that are unchanged since this state are not read again
	state   state
	size    int
}

func readState(guard Guard, skipped map[string]bool, earlier state) state {
	r := reader{guard: guard, skipped: skipped, earlier: earlier}
	r.read(".", guard.Path)
	return r.state
}

func (r *reader) read(name, path string) {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return
	}
	e := entry{Mode: fs.FileMode(stat.Mode & 0o777), UID: int(stat.Uid), GID: int(stat.Gid), Stamp: facts.StampOf(&stat)}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		e.Mode |= fs.ModeDir
		e.Partial = r.guard.Kind != GitPointer && r.guard.Kind != Link && !r.readFolder(name, path)
		if len(r.guard.Restored) > 0 && e.Mode&0o200 == 0 {
			e.Partial = true // the folder is read-only, so the CLI cannot overwrite the files that it should
		}
	case unix.S_IFLNK:
		to, _ := os.Readlink(path)
		e.Mode = fs.ModeSymlink
		e.Content = []byte(to)
	case unix.S_IFREG:
		e.Content, e.Partial = r.readFile(name, path, e.Stamp)
	default:
		e.Mode = fs.ModeIrregular
		e.Partial = true
	}
	if r.state == nil {
		r.state = state{}
	}
	r.state[name] = e
	r.size += len(e.Content)
}

func (r *reader) readFolder(name, path string) (whole bool) {
	children, err := os.ReadDir(path)
	if err != nil || unix.Access(path, unix.X_OK) != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	for _, child := range children {
		isSample := r.guard.Kind == GitHooks && name == "." && strings.HasSuffix(child.Name(), ".sample")
		if below := path + "/" + child.Name(); !isSample && !r.skipped[below] {
			r.read(filepath.Join(name, child.Name()), below)
		}
	}
	return true
}

func (r *reader) readFile(name, path string, now facts.Stamp) (content []byte, partial bool) {
	before, known := r.earlier[name]
	if known && before.Stamp.VouchesFor(now) {
		return before.Content, before.Partial
	}
	if now.Size > maxFile || !known && r.size+int(now.Size) > maxGuard {
		return nil, true
	}
	content = safefile.Whole(path, safefile.NoFollow, maxFile)
	return content, content == nil
}

// An obstacle is the first thing between a guard's tree and its path that is not a folder which can be entered.
type obstacle struct {
	stop    string // its path; "" if there is no obstacle
	missing bool
	isLink  bool
	locked  bool // stop is a folder that may not be entered
}

// obstacles remembers the obstacle on the way to each folder, since many guards lie in the same missing folder.
type obstacles map[string]obstacle

func (known obstacles) to(dir, tree string) obstacle {
	found, seen := known[dir]
	if seen {
		return found
	}
	if len(dir) > len(tree) {
		found = known.to(filepath.Dir(dir), tree)
	}
	if found.stop == "" {
		found = obstacleAt(dir)
	}
	known[dir] = found
	return found
}

func obstacleAt(dir string) obstacle {
	var stat unix.Stat_t
	switch {
	case unix.Lstat(dir, &stat) != nil:
		return obstacle{stop: dir, missing: true}
	case stat.Mode&unix.S_IFMT != unix.S_IFDIR:
		return obstacle{stop: dir, isLink: stat.Mode&unix.S_IFMT == unix.S_IFLNK}
	case stat.Mode&0o100 == 0:
		return obstacle{stop: dir, locked: true}
	}
	return obstacle{}
}
