// Package verify runs a check in a fresh folder that agents can neither see nor write.
package verify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine/fence"
)

// A Trial is a check that is kept apart from the agents.
type Trial struct {
	environment.Command
	ID        string   // names its folder; the same when it runs again after a crash
	Artifacts []string // the paths to copy from the environment
	Overlays  [][]byte // bundles to lay over them
	Trees     []string // the folders that agents work in, which the check must not see
	Unmatched func(artifact string)
}

// Run runs a command in a new folder that no other fence shows, and that is gone afterwards.
func Run(ctx context.Context, e *environment.Environment, trial Trial) (_ environment.Output, err error) {
	root := path.Join(e.Store, environment.Trials, environment.FolderName(trial.ID))
	apart := isolate(e, root, trial.Trees)
	if err := e.Shell(ctx, environment.PurgeFunction+`umask 077; purge "$1"; mkdir -p "$2" "$3"`, root, apart.Dir, apart.TempDir); err != nil {
		return environment.Output{}, err
	}
	defer func() { err = errors.Join(err, e.Purge(context.WithoutCancel(ctx), root)) }()
	if err := fill(ctx, e, apart, trial); err != nil {
		return environment.Output{}, err
	}
	return apart.Exec(ctx, trial.Command)
}

// isolate returns an environment in root that sees nothing of the trees, not even by PATH.
func isolate(e *environment.Environment, root string, trees []string) *environment.Environment {
	apart := e.At(path.Join(root, "work"), true)
	trees = append(slices.Clone(trees), e.Root)
	apart.TempDir = path.Join(root, "tmp")
	apart.Grant.Local = grant.All
	apart.Hidden = func() []string { return slices.Concat(e.Private(), trees) }
	apart.Vars = append(slices.Clone(e.Vars), "GIT_CEILING_DIRECTORIES="+root)
	for i, variable := range apart.Vars {
		if list, isPath := strings.CutPrefix(variable, "PATH="); isPath {
			apart.Vars[i] = "PATH=" + strings.Join(slices.DeleteFunc(filepath.SplitList(list), func(dir string) bool {
				return !path.IsAbs(dir) || slices.ContainsFunc(trees, func(tree string) bool { return fence.Within(dir, tree) })
			}), ":")
		}
	}
	return apart
}

// fill copies the artifacts from e to the check's folder, and lays the overlays over them.
func fill(ctx context.Context, e *environment.Environment, apart *environment.Environment, trial Trial) error {
	// Links that lead outside are let pass in ignored folders, where a virtualenv has one to the system's Python.
	// Outside a repository this fails, and nothing is ignored.
	ignored, _ := git.In(e).List(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	unmatched, err := e.CopyTo(ctx, apart, bundle.Choice{Names: trial.Artifacts, Lenient: ignored, Skip: append(e.PrivateIn(e.Dir), ".git", ".hmz")})
	if err != nil {
		return fmt.Errorf("artifacts: %w", err)
	}
	for _, name := range unmatched {
		trial.Unmatched(name)
	}
	to, err := apart.Machine.OpenDir(apart.Dir)
	if err != nil {
		return err
	}
	defer to.Close()
	for _, overlay := range trial.Overlays {
		if err := to.Unpack(bytes.NewReader(overlay)); err != nil {
			return fmt.Errorf("files: %w", err)
		}
	}
	return nil
}
