package copies

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/overlay"
)

// fill takes the files along.
func (j *job) fill(ctx context.Context, into *os.Root, keeper *overlay.Keeper) error {
	source, err := os.OpenRoot(j.Source)
	if err != nil {
		return err
	}
	defer source.Close()
	j.findInstalls(source)
	ignored, left := NamesOf(j.Ignored), j.leftBehind()
	wanted := slices.DeleteFunc(slices.Clone(j.Wanted), func(name string) bool { return has(into, name) || !has(source, name) })
	plain := newCopier(ctx, source, into)
	if j.Whole {
		plain.skip = maps.Clone(left)
		maps.Copy(plain.skip, ignored)
		if err := errors.Join(plain.fill(pair{".", source, into}), plain.wait()); err != nil {
			return err
		}
	}
	if err := j.carry(ctx, source, into, j.toCarry(ignored, NamesOf(wanted)), NamesOf(wanted)); err != nil {
		return err
	}
	if err := j.ignoreInstalls(into); err != nil {
		return err
	}
	if err := j.settleLayers(ctx, into, keeper, NamesOf(wanted)); err != nil {
		return err
	}
	if err := j.takeUntracked(ctx, source, into, wanted); err != nil {
		return err
	}
	return plain.seal()
}

// leftBehind is what is private, and hmz's own folders where they lie in the source.
func (j *job) leftBehind() Names {
	left := NamesOf(j.Private)
	for _, dir := range []string{j.record.Root, j.Store, filepath.Dir(j.Store)} {
		if name, inside := strings.CutPrefix(dir, j.Source+"/"); inside {
			left[name] = true
		}
	}
	return left
}

// toCarry returns the outermost of the ignored names that the copy is to have.
func (j *job) toCarry(ignored, wanted Names) (names []string) {
	all := j.Whole || !j.Bare && !j.record.IsHome
	chosen := Names{}
	for name := range ignored {
		chosen[name] = all || wanted.Covering(name) != ""
	}
	for name := range wanted {
		chosen[name] = chosen[name] || ignored.Covering(name) != ""
	}
	for name, isChosen := range chosen {
		if isChosen && chosen.Covering(filepath.Dir(name)) == "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (j *job) carry(ctx context.Context, source, into *os.Root, names []string, wanted Names) error {
	c := &carrier{copier: newCopier(ctx, source, into), real: wanted, inherited: NamesOf(j.inherited), budget: copyBudget}
	c.skip, c.lenient = j.leftBehind(), true
	c.split = c.skip.parents()
	maps.Copy(c.split, c.inherited.parents())
	// What lies below a layer must outlast it, as a folder of hmz's store need not.
	c.mayLayer = j.record.Mounted && j.Source == j.record.Original && !fence.Within(j.Source, j.Store)
	var err error
	for _, name := range names {
		if err == nil && c.skip.Covering(name) == "" {
			err = c.carry(name)
		}
	}
	if err := errors.Join(err, c.wait()); err != nil {
		return err
	}
	j.carried, j.record.Layered = c.carried, c.layered
	return c.seal()
}

// settleLayers really copies each layered folder that must not be mounted, or cannot be.
func (j *job) settleLayers(ctx context.Context, into *os.Root, keeper *overlay.Keeper, wanted Names) error {
	trial := j.record
	trial.Root = fence.Resolved(j.Into) // the mounts move with that folder
	trial.Layered = slices.DeleteFunc(slices.Clone(trial.Layered), func(name string) bool { return !trial.Mounted || wanted.Covering(name) != "" })
	if len(trial.Layered) > 0 {
		view, failed, err := trial.partialView(keeper)
		if err != nil {
			return err
		}
		syscall.Close(view.FD)
		trial.Layered = slices.DeleteFunc(trial.Layered, func(name string) bool { return failed[name] != "" })
	}
	for _, name := range j.record.Layered {
		if slices.Contains(trial.Layered, name) {
			continue
		}
		if err := j.record.fillLayer(ctx, into, name); err != nil {
			return err
		}
	}
	j.record.Layered = trial.Layered
	return nil
}

// takeUntracked copies what was asked for by name, and has not come along as ignored.
func (j *job) takeUntracked(ctx context.Context, source, into *os.Root, wanted []string) error {
	c := newCopier(ctx, source, into)
	c.skip = j.leftBehind()
	carried := NamesOf(j.carried)
	maps.Copy(c.skip, carried)
	var err error
	for _, name := range wanted {
		if err == nil && carried.Covering(name) == "" {
			j.furnished.TookUntracked = true
			err = c.copy(name)
		}
	}
	if err := errors.Join(err, c.wait()); err != nil {
		return fmt.Errorf("copy: %w", err)
	}
	return c.seal()
}
