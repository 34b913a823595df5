package flowtest

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/sdk/plugin/failure"
)

type places map[effect.Env]*place

// places makes the workspace and the declared environments, and tells input of them.
func (sc *scene) places(f *interp.Flow, input *interp.Input) (places, error) {
	all, given := places{}, map[string]entries{string(effect.Workspace): sc.files}
	var roles []string
	for _, role := range f.Envs {
		if roles = append(roles, role.Name); !role.Optional {
			given[role.Name] = nil
		}
	}
	for _, env := range sc.envs {
		var files entries
		if err := files.Unpack(env.value); err != nil {
			return nil, fmt.Errorf("envs: %s: %w", env.name, err)
		}
		given[env.name] = files
	}
	faults := []error{sc.envs.only("environment", roles)}
	input.Workdirs = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		p := &place{tree: newTree("/"+name, nil)}
		faults = append(faults, p.write(given[name]))
		p.base = maps.Clone(p.files)
		all[effect.Env(name)], input.Workdirs[name] = p, p.root
	}
	return all, errors.Join(faults...)
}

func (all places) workspace() *place { return all[effect.Workspace] }

func (all places) find(name effect.Env) (*place, error) {
	if p := all[name]; !p.removed {
		return p, nil
	}
	return nil, failure.New(failure.NotFound, "%s has been removed", all[name].root)
}

// others returns the files of every tree but the workspace's, by its root.
func (all places) others() *starlark.Dict {
	trees := new(starlark.Dict)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if t := all[name].tree; !t.removed && t != all.workspace().tree {
			_ = trees.SetKey(starlark.String(t.root), stringDict(t.files)) // a new dict takes any string
		}
	}
	return trees
}

// do carries out an effect on files.
func (all places) do(request effect.Effect) error {
	name, onFiles := effect.EnvOf(request)
	switch e := request.(type) {
	case *effect.Remove:
		all[e.Env].removed = true
		return nil
	case *effect.Derive:
		name = cmp.Or(e.Source, e.Env)
	}
	if !onFiles {
		return failure.New(failure.Unsupported, "a test cannot %s", request.Op())
	}
	p, err := all.find(name)
	if err != nil {
		return err
	}
	switch e := request.(type) {
	case *effect.Read:
		return p.read(e)
	case *effect.Write:
		return p.write(entries{{e.Path, starlark.String(e.Content)}})
	case *effect.Fingerprint:
		e.Result = fmt.Sprintf("%x", sha256.Sum256([]byte(p.dict().String())))
	case *effect.Derive:
		return all.derive(p, e)
	case *effect.Snapshot:
		e.Result = p.snapshot(e.Name)
	case *effect.Snapshots:
		e.Result = slices.Clone(p.refs)
	case *effect.Rewind:
		p.files = p.at(e.Ref, p.base)
	case *effect.Diff:
		e.Result = p.diff(e.Since)
	case *effect.Apply:
		source, err := all.find(e.Source)
		if err != nil {
			return err
		}
		return p.apply(source.tree, e)
	case effect.Landing:
		return all.landing(p, e)
	}
	return nil
}

func (all places) derive(from *place, e *effect.Derive) error {
	made := &place{prefix: from.prefix}
	root := path.Join(from.root+"."+e.Kind, cmp.Or(e.ID, e.Path, strconv.Itoa(len(all))))
	switch e.Kind {
	case effect.Subdir:
		dir, err := from.resolve(e.Path)
		if err != nil {
			return err
		}
		made.tree, made.prefix = from.tree, strings.TrimPrefix(dir+"/", "./")
	case effect.Scratch:
		made.tree, made.prefix = newTree(root, nil), ""
	default:
		made.tree = newTree(root, from.checkOut(e.Ref))
		made.history = from.history
		made.refs, made.snapshots = slices.Clone(from.refs), maps.Clone(from.snapshots)
	}
	for _, other := range all {
		if other.root == made.root && !other.removed { // an id names one copy
			made.tree = other.tree
		}
	}
	e.Result = effect.DeriveResult{Env: effect.Env("#" + strconv.Itoa(len(all))), Workdir: effect.Bytes(made.workdir())}
	all[e.Result.Env] = made
	return nil
}
