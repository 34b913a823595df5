package interp

import (
	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
)

func (env environment) in() effect.In { return effect.In{Env: env.name} }

func (a envArg) from() effect.From {
	return effect.From{Source: a.name(), SourceGrant: a.env().role.Grant}
}

// changes is changes(since=).
func (env environment) changes(c call) (starlark.Value, error) {
	changes := &effect.Changes{In: env.in()}
	if err := c.unpack("since??", &changes.Since); err != nil {
		return nil, err
	}
	err := perform(c, changes)
	byPath := starlark.NewDict(len(changes.Result))
	for _, change := range changes.Result {
		_ = byPath.SetKey(starlark.String(change.Path), starlark.String(change.How)) // a new dict takes any string
	}
	return byPath, err
}

// baseline is baseline(to=).
func (env environment) baseline(c call) (starlark.Value, error) {
	baseline := &effect.Baseline{In: env.in()}
	if err := c.unpack("to??", &baseline.To); err != nil {
		return nil, err
	}
	err := perform(c, baseline)
	return starlark.String(baseline.Result), err
}

// restore is restore(paths).
func (env environment) restore(c call) (starlark.Value, error) {
	restore := &effect.Restore{In: env.in()}
	if err := c.unpack("paths", (*stringList)(&restore.Paths)); err != nil {
		return nil, err
	}
	if len(restore.Paths) == 0 {
		return starlark.None, nil
	}
	return starlark.None, perform(c, restore)
}

// patch is patch(path, edits).
func (env environment) patch(c call) (starlark.Value, error) {
	var edits *starlark.List
	patch := &effect.Patch{In: env.in()}
	if err := c.unpack("path", &patch.Path, "edits", &edits); err != nil {
		return nil, err
	}
	for item := range edits.Elements() {
		var edit effect.Edit
		fields, _ := item.(starlark.Tuple)
		if starlark.UnpackPositionalArgs("", fields, nil, 3, &edit.At, (*string)(&edit.Old), (*string)(&edit.New)) != nil {
			return nil, c.errorf("edits has %.100s; want (offset, old, new)", item)
		}
		patch.Edits = append(patch.Edits, edit)
	}
	err := perform(c, patch)
	return starlark.Bool(patch.Result), err
}

// pick is pick(commit).
func (env environment) pick(c call) (starlark.Value, error) {
	pick := &effect.Pick{In: env.in()}
	if err := c.unpack("commit", &pick.Commit); err != nil {
		return nil, err
	}
	err := perform(c, pick)
	return listOfBytes(pick.Result), err
}

// ignored is ignored(original).
func (env environment) ignored(c call) (starlark.Value, error) {
	var original envArg
	if err := c.unpack("original", &original); err != nil {
		return nil, err
	}
	ignored := &effect.Ignored{In: env.in(), From: original.from()}
	err := perform(c, ignored)
	return newObject("ignored", starlark.StringDict{
		"new":          listOfBytes(ignored.Result.New),
		"modified":     listOfBytes(ignored.Result.Modified),
		"dependencies": listOfBytes(ignored.Result.Dependencies),
	}), err
}

// borrow is borrow(source, paths).
func (env environment) borrow(c call) (starlark.Value, error) {
	var source envArg
	var paths stringList
	if err := c.unpack("source", &source, "paths", &paths); err != nil {
		return nil, err
	}
	if len(paths) == 0 {
		return starlark.None, nil
	}
	return starlark.None, perform(c, &effect.Borrow{In: env.in(), From: source.from(), Paths: paths})
}
