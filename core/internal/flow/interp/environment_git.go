package interp

import (
	"go.starlark.net/starlark"

	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/flow/effect"
)

// snapshot is snapshot(name=).
func (env environment) snapshot(c call) (starlark.Value, error) {
	snapshot := &effect.Snapshot{Env: env.name}
	if err := c.unpack("name??", &snapshot.Name); err != nil {
		return nil, err
	}
	err := perform(c, snapshot)
	return starlark.String(snapshot.Result), err
}

func (env environment) snapshots(c call) (starlark.Value, error) {
	if err := c.unpack(); err != nil {
		return nil, err
	}
	snapshots := &effect.Snapshots{Env: env.name}
	err := perform(c, snapshots)
	return listOfBytes(snapshots.Result), err
}

// rewind is rewind(ref).
func (env environment) rewind(c call) (starlark.Value, error) {
	rewind := &effect.Rewind{Env: env.name}
	if err := c.unpack("ref", &rewind.Ref); err != nil {
		return nil, err
	}
	return starlark.None, perform(c, rewind)
}

// diff is diff(since=).
func (env environment) diff(c call) (starlark.Value, error) {
	diff := &effect.Diff{Env: env.name}
	if err := c.unpack("since??", &diff.Since); err != nil {
		return nil, err
	}
	err := perform(c, diff)
	return starlark.String(diff.Result), err
}

// apply is apply(source, conflicts=).
func (env environment) apply(c call) (starlark.Value, error) {
	var source envArg
	conflicts := "refuse"
	if err := c.unpackKeywords(1, "source", &source, "conflicts?", &conflicts); err != nil {
		return nil, err
	}
	if conflicts != "refuse" && conflicts != "mark" {
		return nil, c.errorf("conflicts = %q: %s", conflicts, suggest.Hint(conflicts, []string{"refuse", "mark"}))
	}
	apply := &effect.Apply{Env: env.name, Source: source.name(), Mark: conflicts == "mark", SourceGrant: source.env().role.Grant}
	if err := perform(c, apply); err != nil {
		return nil, err
	}
	return newObject("applied", starlark.StringDict{
		"files":     listOfBytes(apply.Result.Files),
		"conflicts": listOfBytes(apply.Result.Conflicts),
	}), nil
}

func listOfBytes(texts []effect.Bytes) *starlark.List {
	items := make([]starlark.Value, len(texts))
	for i, text := range texts {
		items[i] = starlark.String(text)
	}
	return starlark.NewList(items)
}
