package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"hmz.local/core/internal/agent/adapter/program"
	contract "hmz.local/sdk/plugin/runner"
)

// maxDescription is the most that `describe` may print.
const maxDescription = 4 << 20

// A described is a description, with the state of the files that it was made from.
type described struct {
	Description contract.Description `json:"description"`
	Stamps      stamps               `json:"stamps"`
}

// Describe returns what the flow's file at path declares. The runner in the result is a copy of l's
// for this flow alone, whose [Runner.Unchanged] looks at the flow's files too. No error is cached.
// One that the runner found in the flow is a [*contract.Error].
func (s *Set) Describe(ctx context.Context, l *Listing, path string) (*Runner, contract.Description, error) {
	if err := l.Usable(); err != nil {
		return nil, contract.Description{}, fmt.Errorf("%s is a flow in %s, but %w", path, l.Language, err)
	}
	r := l.Runner
	workspace := cmp.Or(s.Workspace, filepath.Dir(path))
	entry := program.EntryFor(r.question(workspace, path), r.Path)
	var d described
	if !s.Afresh && d.recall(entry) {
		r.sources = d.Stamps.sources(path)
		return &r, d.Description, nil
	}

	if ctx.Err() != nil {
		return nil, contract.Description{}, context.Cause(ctx)
	}
	renewed := s.renew(l.Name)
	if err := renewed.Usable(); err != nil {
		return nil, contract.Description{}, err
	}
	r = renewed.Runner
	began := time.Now()
	before := stampOf(path)
	description, err := r.describe(ctx, workspace, path)
	if err != nil {
		return nil, description, err
	}
	d = described{description, stampAll(description.Files)}
	d.Stamps[path] = before
	// A file that was written meanwhile may have been read before or after that.
	if s.Workspace != "" && !d.Stamps.writtenSince(began) {
		encoded, _ := json.Marshal(d) // it was decoded from JSON
		entry.Write(encoded)
	}
	r.sources = d.Stamps.sources(path)
	return &r, description, nil
}

func (d *described) recall(entry program.Entry) bool {
	encoded, ok := entry.Read(program.CacheAge)
	return ok && json.Unmarshal(encoded, d) == nil && len(d.Stamps) > 0 && d.Stamps.changed() == ""
}

// question holds all that a description depends on besides files.
func (r *Runner) question(workspace, path string) string {
	parts := []string{"describe", workspace, path}
	for _, name := range append([]string{"PATH", "HOME"}, r.Variables...) {
		parts = append(parts, name+"="+os.Getenv(name))
	}
	return strings.Join(parts, "\x00")
}

// describe has the runner read a flow, in a read-only and offline fence.
func (r *Runner) describe(ctx context.Context, workspace, path string) (d contract.Description, err error) {
	printed, err := r.output(ctx, workspace, path)
	switch decodeErr := json.Unmarshal(printed, &d); {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case len(printed) > maxDescription:
		err = fmt.Errorf("it printed more than %d MiB", maxDescription>>20)
	case decodeErr == nil && d.Error != nil:
		return d, d.Error
	case decodeErr != nil && err == nil:
		err = fmt.Errorf("it printed no description: %w", decodeErr)
	}
	if err != nil {
		return d, fmt.Errorf("runner %s cannot read %s: %w", r.Name, path, err)
	}
	for i, file := range d.Files {
		if !filepath.IsAbs(file) {
			d.Files[i] = filepath.Join(filepath.Dir(path), file)
		}
	}
	return d, nil
}

func (r *Runner) output(ctx context.Context, workspace, path string) ([]byte, error) {
	process, err := Sealed(ctx, r, workspace, path, "describe", path)
	if err != nil {
		return nil, err
	}
	printed, err := io.ReadAll(io.LimitReader(process, maxDescription+1))
	return printed, cmp.Or(process.Close(), err)
}
