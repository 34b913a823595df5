// Package private keeps files from a run's agents: those of a flow's checks, and .env files.
// It reads the checks into memory before any agent can change them, and lists the paths for the fence.
package private

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/sdk/plugin/failure"
)

// maxFolder is the most that one private folder may hold, since it is kept in memory.
const maxFolder = 256 << 20

// Files are the private files of one run. Called flows add to them, so they are safe for concurrent use.
type Files struct {
	mu       sync.Mutex
	hidden   []string
	readOnly []string
	folders  map[string]frozenFolder // by the flow's path, or by the param's value
}

// New returns an empty set of files.
func New() *Files { return &Files{folders: map[string]frozenFolder{}} }

// A WorkArea says where the agents work, which decides what can be hidden from them.
type WorkArea struct {
	Dirs  []string // of the run's environments
	Home  string
	InGit func(path string, isFolder bool) bool // whether git in one of Dirs has the path
	Note  func(string)                          // tells the user
}

// liesIn reports whether hiding dir would hide the home or an environment.
func (a WorkArea) liesIn(dir string) bool {
	return fence.Within(a.Home, dir) || slices.ContainsFunc(a.Dirs, func(work string) bool { return fence.Within(work, dir) })
}

// Paths returns what fences must hide, and what they must only keep from being changed.
func (f *Files) Paths() (hidden, readOnly []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clip(f.hidden), slices.Clip(f.readOnly)
}

// AddEnvFile hides a .env file, unless it lies where the agents work.
func (f *Files) AddEnvFile(file string, area WorkArea) {
	f.mu.Lock()
	defer f.mu.Unlock()
	file = fence.Resolved(file)
	if slices.ContainsFunc(area.Dirs, func(dir string) bool { return fence.Within(file, dir) }) {
		area.Note("agents can read " + file + ", which lies where they work; keep it elsewhere if it holds keys")
	} else if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
		f.hidden = append(f.hidden, file)
	}
}

// AddFolder reads and hides the folder that a private param names.
func (f *Files) AddFolder(dir string, area WorkArea) error {
	if area.liesIn(dir) {
		return fmt.Errorf("%s cannot be hidden, since agents work or live in it; give a folder that holds only the checks' files", dir)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.folders[dir] = freeze(dir)
	f.hide(dir, true, true, area)
	return f.folders[dir].err
}

// AddFlow hides a flow that verifies: its folder, or its source files if it has no folder of its own.
// A flow that a runner runs is made read-only, since a runner reads its files later than hmz does.
func (f *Files) AddFlow(added *interp.Flow, area WorkArea) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if added.Runner != nil {
		f.protect(added, area)
	}
	if _, known := f.folders[added.Path]; known || !added.MayVerify() {
		return
	}
	dir := fence.Resolved(filepath.Dir(added.Path))
	if flowverse.HasFolder(added) && filepath.IsAbs(added.Path) && !area.liesIn(dir) {
		f.folders[added.Path] = freeze(dir)
		f.hide(dir, true, added.LaysOwnFiles(), area)
		return
	}
	f.folders[added.Path] = frozenFolder{
		path: fence.Resolved(added.Path),
		err:  failure.New(failure.Script, "only a flow with a folder of its own has files; move it to %s/flow.star, with them beside it", added.Name),
	}
	for _, file := range added.Files() {
		if filepath.IsAbs(file) {
			f.hide(fence.Resolved(file), false, added.LaysOwnFiles(), area)
		}
	}
}

func (f *Files) protect(added *interp.Flow, area WorkArea) {
	paths := added.Runner.Sources()
	if dir := fence.Resolved(filepath.Dir(added.Path)); flowverse.HasFolder(added) && !area.liesIn(dir) {
		paths = []string{dir}
	}
	for _, path := range paths {
		path = fence.Resolved(path)
		if _, err := os.Stat(path); err == nil && !slices.Contains(f.readOnly, path) {
			f.readOnly = append(f.readOnly, path)
		}
	}
}

// hide makes a path that git has read-only instead, since agents would see it as deleted and commit that.
func (f *Files) hide(path string, isFolder, holdsChecks bool, area WorkArea) {
	if !area.InGit(path, isFolder) {
		f.hidden = append(f.hidden, path)
		return
	}
	f.readOnly = append(f.readOnly, path)
	if holdsChecks {
		area.Note("agents can read, but not change, the checks in " + path + ", since git has files of it; to hide them, keep it out of the repository")
	}
}

// Bundle returns files as they were when they were added. An absolute name is a private
// param's folder, and any other is a part of the folder of the flow at flowPath.
func (f *Files) Bundle(flowPath, name string) ([]byte, error) {
	key, part := flowPath, name
	if filepath.IsAbs(name) {
		key, part = name, "."
	}
	f.mu.Lock()
	folder, known := f.folders[key]
	f.mu.Unlock()
	switch {
	case !known || key != flowPath && key != folder.path:
		return nil, failure.New(failure.Denied, "%s is neither in the flow's folder nor the value of a param.private()", name)
	case folder.err != nil:
		return nil, folder.err
	}
	if err := bundle.CheckName(part); err != nil {
		return nil, err
	}
	var selected bytes.Buffer
	if err := bundle.Select(&selected, bytes.NewReader(folder.bundle), part); err != nil {
		return nil, fmt.Errorf("%s: %w", folder.path, err)
	}
	return selected.Bytes(), nil
}

// A frozenFolder is a folder's content in memory, or the reason why it could not be read.
type frozenFolder struct {
	path   string
	bundle []byte
	err    error
}

func freeze(dir string) frozenFolder {
	var packed boundedBuffer
	root, err := os.OpenRoot(dir)
	if err == nil {
		defer root.Close()
		_, err = bundle.Pack(&packed, root, bundle.Choice{Names: []string{"."}, Skip: []string{".git"}})
	}
	if err != nil {
		return frozenFolder{path: dir, err: fmt.Errorf("cannot take in the folder %s: %w", dir, err)}
	}
	return frozenFolder{path: dir, bundle: packed.held.Bytes()}
}

type boundedBuffer struct{ held bytes.Buffer }

func (b *boundedBuffer) Write(data []byte) (int, error) {
	if b.held.Len()+len(data) > maxFolder {
		return 0, failure.New(failure.Limit, "it holds over %d MiB; keep large data elsewhere, and let the check read it there", maxFolder>>20)
	}
	return b.held.Write(data)
}
