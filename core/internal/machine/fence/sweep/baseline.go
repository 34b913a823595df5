package sweep

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/machine/fence"
)

// A baseline is how the guarded files of one process should be.
type baseline struct {
	Scope  Scope
	Guards map[string]Guard // by path: the scope's, and those of the repositories that there were
	Repos  map[string]bool
	States map[string]state // by path, of those that were there
	// Spared are the paths that this process, or one beside it, may write by name.
	Spared []string
}

// newBaseline notes how the files are now. Where one of others may have been at work, its
// baseline holds, or what that process has planted would pass for the user's.
func newBaseline(scope Scope, found finding, others []*baseline) *baseline {
	b := &baseline{Scope: scope, Guards: map[string]Guard{}, Repos: found.repos(), States: map[string]state{}, Spared: slices.Clone(scope.Granted)}
	for _, other := range others {
		b.Spared = append(b.Spared, other.Scope.Granted...)
	}
	known := ways{}
	for queue := slices.Concat(scope.Guards, scope.guardsOf(found, nil)); len(queue) > 0; queue = queue[1:] {
		guard := queue[0]
		if _, has := b.Guards[guard.Path]; has {
			continue
		}
		was, inherited := inherit(guard, others)
		if !inherited {
			way := known.to(filepath.Dir(guard.Path), guard.Tree)
			if way.locked || way.isLink {
				continue // the user's own doing, and nothing can be known behind it
			}
			if way.stop == "" {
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

func inherit(guard Guard, others []*baseline) (was state, ok bool) {
	for _, other := range others {
		if slices.ContainsFunc(other.Spared, func(path string) bool { return fence.Within(path, guard.Path) }) {
			continue
		}
		if _, has := other.Guards[guard.Path]; has {
			return other.States[guard.Path], true
		}
		if guard.Repo != "" && !other.Repos[guard.Repo] && other.Scope.rootOf(guard.Repo) != "" {
			return nil, true // the repository is newer than that process
		}
	}
	return nil, false
}

// sweep brings the files back to the baseline, in the repositories that were found too.
func (b *baseline) sweep(found finding) (undone []Undone) {
	for _, dir := range found.gitDirs {
		if !b.Repos[dir] {
			b.followMove(dir)
		}
	}
	guards := make([]Guard, 0, len(b.Guards))
	for _, guard := range b.Guards {
		guards = append(guards, guard)
	}
	for _, guard := range b.Scope.guardsOf(found, b.settled()) {
		if _, has := b.Guards[guard.Path]; !has {
			guards = append(guards, guard)
		}
	}
	// Outer paths go first, so that nothing is set aside into one that is yet to be swept.
	slices.SortFunc(guards, func(x, y Guard) int { return cmp.Compare(x.Path, y.Path) })
	known, repos := ways{}, found.repos()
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

// followMove takes an old repository's guards along if it is now at gitDir. Its settings
// file tells it apart, since a move of the folders above leaves that file's stamp as it was.
func (b *baseline) followMove(gitDir string) {
	var stat unix.Stat_t
	if unix.Lstat(gitDir+"/config", &stat) != nil {
		return
	}
	for old := range b.Repos {
		config := b.Guards[old+"/config"]
		top, sameName := strings.CutSuffix(gitDir, strings.TrimPrefix(old, config.Top))
		if config.Top == "" || !sameName || !b.States[config.Path]["."].Stamp.equals(stampOf(&stat)) || exists(config.Path) {
			continue
		}
		for _, guard := range slices.Collect(maps.Values(b.Guards)) {
			if guard.Repo != old || !fence.Within(guard.Path, config.Top) {
				continue
			}
			was := b.States[guard.Path]
			guard.Path = top + strings.TrimPrefix(guard.Path, config.Top)
			guard.Repo, guard.Top, guard.Tree = gitDir, top, b.Scope.rootOf(gitDir)
			b.Guards[guard.Path] = guard
			if was != nil {
				b.States[guard.Path] = was
			}
		}
		b.Repos[gitDir] = true
		return
	}
}

// settled returns the repositories whose guards the baseline has. A .git that was a file,
// or an empty folder, may have become a git folder since.
func (b *baseline) settled() map[string]bool {
	settled := map[string]bool{}
	for repo := range b.Repos {
		_, settled[repo] = b.Guards[repo+"/hooks"]
		settled[repo] = settled[repo] || b.Scope.Skipped[repo+"/hooks"]
	}
	return settled
}

func (b *baseline) sweepOne(guard Guard, known ways, repos map[string]bool) (_ Undone, acted bool) {
	was := b.States[guard.Path]
	way := known.to(filepath.Dir(guard.Path), guard.Tree)
	for way.locked && os.Chmod(way.stop, 0o700) == nil { // it may be hiding the file
		clear(known)
		way = known.to(filepath.Dir(guard.Path), guard.Tree)
	}
	var now state
	switch {
	case way.stop == "":
		now = readState(guard, b.Scope.Skipped, was)
	case way.locked, len(way.stop) <= len(cmp.Or(guard.Top, guard.Tree)):
		return Undone{}, false // the whole tree or repository is gone
	case way.isLink && exists(guard.Path), !way.missing && was != nil && isWanted(guard):
		// What stands in the way is moved, and never a file that a link leads to.
		if !isWanted(guard) {
			was = nil
		}
		return undo(guard, way.stop, verdict{aside: []string{"."}, back: was}), true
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

// isWanted reports whether a guarded path that was removed should come back. It does
// not if all that it belonged to was removed with it.
func isWanted(guard Guard) bool {
	switch {
	case guard.Kind == GitPointer && guard.Top != "":
		return false
	case guard.Repo != "" && fence.Within(guard.Path, guard.Repo):
		return step(guard.Repo).stop == "" && exists(guard.Repo+"/HEAD")
	case guard.Repo != "":
		return exists(guard.Repo)
	case guard.Kind == GitPointer, guard.Kind == Link:
		return exists(filepath.Dir(guard.Path))
	}
	return true
}

// twinOf returns the state that a new file may be a copy of. If a mount holds that, it is as it was.
func (b *baseline) twinOf(guard Guard) state {
	if guard.Twin == "" || guard.Twin == guard.Path {
		return nil
	}
	if b.Scope.Skipped[guard.Twin] {
		return readState(Guard{Path: guard.Twin, Kind: guard.Kind}, nil, nil)
	}
	return b.States[guard.Twin]
}

// lessSpared leaves out what may be written, and the folders on the way to it.
func (b *baseline) lessSpared(guard Guard, all state) state {
	spared := slices.DeleteFunc(slices.Clone(b.Spared), func(path string) bool { return !fence.Within(path, guard.Path) })
	if len(spared) == 0 {
		return all
	}
	kept := state{}
	for name, e := range all {
		path := filepath.Join(guard.Path, name)
		if !inAny(path, spared) && (!e.Mode.IsDir() || !overlap([]string{path}, spared)) {
			kept[name] = e
		}
	}
	return kept
}
