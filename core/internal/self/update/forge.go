package update

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// forgeProgram is a part of hmz, so unlike an adapter it is added where it is missing.
const forgeProgram = "hmz-forge"

// Complete adds hmz-forge from the release that is installed already, if it is missing. An older hmz
// leaves it out when it updates itself, since it adds no file. Complete reports whether it added it.
func (i Installation) Complete(ctx context.Context, release Release) (added bool, err error) {
	_, err = os.Lstat(filepath.Join(i.dir(), forgeProgram))
	if release.Version != i.Version || !errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	_, err = i.withStage(ctx, release, usualLimits, func(s *stage) error {
		forge, err := s.checkForge(ctx, release)
		if err == nil {
			err = swap(forge)
		}
		added = err == nil && len(forge) > 0
		return err
	})
	return added, i.adviseOn(err)
}

// takeForge stages hmz-forge with the mode of the installed one, or else of hmz.
func (s *stage) takeForge(next change, content io.Reader) error {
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
	s.forge = next
	return save(next.staged, content, old.Mode().Perm())
}

// checkForge starts the staged hmz-forge, and returns its change. There is none if nothing was staged.
func (s *stage) checkForge(ctx context.Context, release Release) ([]change, error) {
	if s.forge.staged == "" {
		return nil, nil
	}
	switch got, err := hmzVersion(ctx, s.forge.staged); {
	case err != nil:
		return nil, fmt.Errorf("the new %s does not work here: `--version` %w", forgeProgram, err)
	case got != forgeProgram+" "+release.Version:
		return nil, fmt.Errorf("the new %s says that it is %.40q, but the feed promised %s", forgeProgram, got, release.Version)
	}
	return []change{s.forge}, nil
}
