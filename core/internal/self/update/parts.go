package update

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/sdk/plugin/runner"
)

const forgeProgram = "hmz-forge"

// parts are the programs that belong to hmz, so unlike an adapter each is added where it is missing.
func parts() []string {
	names := []string{forgeProgram}
	for _, m := range runner.Bundled() {
		names = append(names, runner.Prefix+m.Name)
	}
	return names
}

// Complete adds the missing parts of hmz from the release that is installed already. An older hmz
// leaves out those that it does not know when it updates itself. Complete returns the names of those that it added.
func (i Installation) Complete(ctx context.Context, release Release) (added []string, err error) {
	isThere := func(name string) bool {
		_, err := os.Lstat(filepath.Join(i.dir(), name))
		return !errors.Is(err, fs.ErrNotExist)
	}
	if release.Version != i.Version || len(slices.DeleteFunc(parts(), isThere)) == 0 {
		return nil, nil
	}
	_, err = i.withStage(ctx, release, usualLimits, func(s *stage) error {
		s.parts = slices.DeleteFunc(s.parts, func(part change) bool { return isThere(filepath.Base(part.target)) })
		missing, err := s.checkParts(ctx, release)
		if err != nil {
			return err
		}
		if err := swap(missing); err != nil {
			return err
		}
		for _, part := range missing {
			added = append(added, filepath.Base(part.target))
		}
		return nil
	})
	return added, i.adviseOn(err)
}

// takePart stages a part of hmz with the mode of the installed one, or else of hmz.
func (s *stage) takePart(next change, content io.Reader) error {
	old, err := os.Lstat(next.target)
	if errors.Is(err, fs.ErrNotExist) {
		old, err = os.Lstat(s.Path)
	}
	if err != nil {
		return err
	}
	if !old.Mode().IsRegular() {
		s.note("%s is a link, and was left alone", next.target)
		return nil
	}
	s.parts = append(s.parts, next)
	return save(next.staged, content, old.Mode().Perm())
}

// checkParts starts each staged part, and returns the changes to make.
func (s *stage) checkParts(ctx context.Context, release Release) (wanted []change, err error) {
	for _, part := range s.parts {
		replaces := true
		name, isRunner := strings.CutPrefix(filepath.Base(part.target), runner.Prefix)
		if isRunner {
			replaces, err = s.replaces(ctx, part, "runner "+name, "manifest")
		} else {
			err = checkForge(ctx, part.staged, release)
		}
		if err != nil {
			return nil, err
		}
		if replaces {
			wanted = append(wanted, part)
		}
		if replaces && isRunner {
			s.Runners = append(s.Runners, name)
		}
	}
	return wanted, nil
}

func checkForge(ctx context.Context, staged string, release Release) error {
	switch got, err := hmzVersion(ctx, staged); {
	case err != nil:
		return fmt.Errorf("the new %s does not work here: `--version` %w", forgeProgram, err)
	case got != forgeProgram+" "+release.Version:
		return fmt.Errorf("the new %s says that it is %.40q, but the feed promised %s", forgeProgram, got, release.Version)
	}
	return nil
}
