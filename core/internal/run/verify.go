package run

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/sdk/plugin/failure"
)

func (w *world) verify(ctx context.Context, step string, env *environment.Environment, command environment.Command, e *effect.Verify) (environment.Output, error) {
	trial := environment.Trial{
		Command: command, ID: w.lineage + "-" + step, Artifacts: e.Artifacts, Trees: w.trees,
		Unmatched: func(name string) {
			w.stream.note(fmt.Sprintf("no file matches the artifact %s, so the check goes without", name))
		},
	}
	for _, name := range e.Files {
		overlay, err := w.overlay(e.Flow, name)
		if err != nil {
			return environment.Output{}, fmt.Errorf("files: %w", err)
		}
		trial.Overlays = append(trial.Overlays, overlay)
	}
	if len(e.Texts) > 0 {
		var files []bundle.File
		for _, name := range slices.Sorted(maps.Keys(e.Texts)) {
			files = append(files, bundle.File{Name: name, Data: []byte(e.Texts[name]), Mode: 0o755})
		}
		texts, err := bundle.Of(files...)
		if err != nil {
			return environment.Output{}, err
		}
		trial.Overlays = append(trial.Overlays, texts.Bytes())
	}
	return env.Verify(ctx, trial)
}

// overlay returns a private param's folder, or a part of the flow's.
func (w *world) overlay(flow, name string) ([]byte, error) {
	key, part := flow, name
	if filepath.IsAbs(name) {
		key, part = name, "."
	}
	w.private.mu.Lock()
	folder, known := w.private.folders[key]
	w.private.mu.Unlock()
	switch {
	case !known || key != flow && key != folder.path:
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
