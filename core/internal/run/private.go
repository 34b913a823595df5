package run

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"hmz.local/core/internal/flow"
	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/sdk/plugin/failure"
)

// maxPrivate is the most that one private folder may hold, since it is kept in memory.
const maxPrivate = 256 << 20

// private is what a run keeps from its agents: the files of checks, and .env files.
type private struct {
	mu      sync.Mutex // callees add to it
	hidden  []string
	shown   []string // git would show them, so they are only read-only
	tell    func(note string)
	folders map[string]frozenFolder // by the flow's path, or by the param's value
}

// A frozenFolder is a folder as it was before any agent could change it.
type frozenFolder struct {
	path   string
	bundle []byte
	err    error
}

func (p *private) paths() (hidden, shown []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clip(p.hidden), slices.Clip(p.shown)
}

// keepPrivate takes in the flow's own files, the folders of its private params and
// the .env files. typed are the params that the user gave, as against the project.
func (r *Run) keepPrivate(ctx context.Context, typed map[string]string) error {
	r.private.folders = map[string]frozenFolder{}
	r.private.tell = func(note string) { r.notes = append(r.notes, note) }
	r.keepFlowPrivate(ctx, r.flow)
	for _, file := range r.envFiles {
		if file = fence.Resolved(file); r.inTree(file) {
			r.notes = append(r.notes, "agents can read "+file+", which lies where they work; keep it elsewhere if it holds keys")
		} else if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			r.private.hidden = append(r.private.hidden, file)
		}
	}
	var faults []error
	for _, p := range r.flow.Params {
		if dir, _ := r.params[p.Name].(string); p.Type == flow.TypePrivate && dir != "" {
			_, vouched := typed[p.Name]
			if err := r.keepParamPrivate(ctx, p.Name, dir, vouched || r.earlier != nil); err != nil {
				faults = append(faults, fmt.Errorf("param %s: %w", p.Name, err))
			}
		}
	}
	return errors.Join(faults...)
}

func (r *Run) keepParamPrivate(ctx context.Context, name, typed string, vouched bool) error {
	if rest, inHome := strings.CutPrefix(typed, "~/"); inHome {
		typed = filepath.Join(r.scopes.Shell["HOME"].Value, rest)
	} else if !filepath.IsAbs(typed) {
		typed = filepath.Join(r.request.Workspace, typed)
	}
	dir := fence.Resolved(filepath.Clean(typed))
	switch {
	case !vouched && !fence.Within(dir, r.request.Workspace):
		return fmt.Errorf("the project's defaults cannot name %s, which is outside it; if you trust them, add -p %s=%[1]s", dir, name)
	case r.holdsWork(dir):
		return fmt.Errorf("%s cannot be hidden, since agents work or live in it; give a folder that holds only the checks' files", dir)
	}
	frozen := freeze(dir)
	r.params[name], r.private.folders[dir] = dir, frozen
	r.seclude(ctx, dir, true, true)
	return frozen.err
}

// keepFlowPrivate hides a flow that verifies: its folder, or if it has none of its own, its source.
func (r *Run) keepFlowPrivate(ctx context.Context, f *flow.Flow) {
	r.private.mu.Lock()
	defer r.private.mu.Unlock()
	if _, known := r.private.folders[f.Path]; known || !f.MayVerify() {
		return
	}
	dir := fence.Resolved(filepath.Dir(f.Path))
	if filepath.Base(f.Path) == "flow.star" && filepath.IsAbs(f.Path) && !r.holdsWork(dir) {
		r.private.folders[f.Path] = freeze(dir)
		r.seclude(ctx, dir, true, f.LaysOwnFiles())
		return
	}
	r.private.folders[f.Path] = frozenFolder{
		path: fence.Resolved(f.Path),
		err:  failure.New(failure.Script, "only a flow with a folder of its own has files; move it to %s/flow.star, with them beside it", f.Name),
	}
	for _, file := range f.Files() {
		if filepath.IsAbs(file) {
			r.seclude(ctx, fence.Resolved(file), false, f.LaysOwnFiles())
		}
	}
}

// seclude hides a path, unless git has it. Agents would then see it as deleted, and commit that.
func (r *Run) seclude(ctx context.Context, path string, isFolder, holdsChecks bool) {
	list := &r.private.hidden
	for _, dir := range r.trees() {
		env := r.environment(machine.Local{}, dir)
		if env.Hidden = nil; env.Shows(ctx, path, isFolder) {
			list = &r.private.shown
		}
	}
	if *list = append(*list, path); list == &r.private.shown && holdsChecks {
		r.private.tell("agents can read, but not change, the checks in " + path + ", since git has files of it; to hide them, keep it out of the repository")
	}
}

func (r *Run) inTree(path string) bool {
	return slices.ContainsFunc(r.trees(), func(tree string) bool { return fence.Within(path, tree) })
}

func (r *Run) holdsWork(dir string) bool {
	return slices.ContainsFunc(append(r.trees(), r.scopes.Shell["HOME"].Value), func(tree string) bool { return fence.Within(tree, dir) })
}

func (r *Run) trees() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Values(r.workdirs())), func(dir string) bool { return dir == "" }) // a pool has none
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
	if b.held.Len()+len(data) > maxPrivate {
		return 0, failure.New(failure.Limit, "it holds over %d MiB; keep large data elsewhere, and let the check read it there", maxPrivate>>20)
	}
	return b.held.Write(data)
}
