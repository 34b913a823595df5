package run

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/effect"
)

// A removal says what becomes of the things that only a removed folder has.
type removal struct {
	discard bool   // they are given up
	lineage string // the run for which they are saved otherwise
}

func (w *world) removal(discard bool) removal { return removal{discard, w.lineage} }

// salvageFolder lies on this machine, whichever the removed folders were on.
func (how removal) salvageFolder() (string, error) {
	home, err := paths.Home()
	return filepath.Join(home, environment.Salvaged, how.lineage), err
}

// salvage saves what only f has. f.mu is held.
func (t *envTable) salvage(ctx context.Context, f *folder, how removal) error {
	if how.discard {
		return nil
	}
	into, err := how.salvageFolder()
	if err != nil {
		return err
	}
	parent, err := f.parent.Reach(ctx)
	if err != nil || !parent.Exists(f.root) {
		return err
	}
	if err := f.hold(ctx); err != nil {
		return err
	}
	origin, err := t.originOf(ctx, f)
	if err == nil {
		err = parent.In(f.root, f.root).Salvage(ctx, origin, into)
	}
	if err != nil {
		return fmt.Errorf("the %s %s stays, since hmz cannot save what only it has: %w; delete it yourself, or use remove(discard = True)", f.kind, f.root, err)
	}
	return nil
}

// salvageInstance saves the work in an instance that --redo is about to make anew.
func (w *world) salvageInstance(ctx context.Context, host, source *environment.Environment, id string) error {
	root := host.InstancePlace(id)
	into, err := w.removal(false).salvageFolder()
	if err != nil || !host.Exists(root) {
		return err
	}
	return host.In(root, root).Salvage(ctx, source, into)
}

// originOf returns the nearest of the folders that f descends from which is still there. A scratch folder has none.
func (t *envTable) originOf(ctx context.Context, f *folder) (*environment.Environment, error) {
	if f.kind == effect.Scratch {
		return nil, nil //nolint:nilnil // it is a copy of nothing
	}
	t.mu.Lock()
	source := f.source
	for source.in != nil && t.folders[location{source.in.parent.Machine, source.in.root}] != source.in {
		source = source.in.source
	}
	t.mu.Unlock()
	if source.Environment == nil {
		return nil, nil //nolint:nilnil // the step that made it has failed
	}
	return source.Under(f.parent.Grant).Reach(ctx)
}

// noteSalvage says where the run and those that it resumes have saved something, if they have.
func (w *world) noteSalvage() {
	folder, err := w.removal(false).salvageFolder()
	if err != nil {
		return
	}
	if saved, _ := os.ReadDir(folder); len(saved) > 0 {
		w.stream.note(fmt.Sprintf("removed copies had files or commits that exist nowhere else; those are in %s, with a README for each copy, until `hmz gc --only salvage` removes them", folder))
	}
}
