package flowtest

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/effect"
	"hmz.local/core/internal/flow"
	"hmz.local/sdk/plugin/failure"
)

// A place is an environment: a folder of a tree.
type place struct {
	*tree
	prefix string // "", or ending in a slash
}

type places map[effect.Env]*place

// places makes the workspace and the declared environments, and tells input of them.
func (sc *scene) places(f *flow.Flow, input *flow.Input) (places, error) {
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
	in := func(name effect.Env, do func(*place) error) error {
		p, err := all.find(name)
		if err != nil {
			return err
		}
		return do(p)
	}
	switch e := request.(type) {
	case *effect.Read:
		return in(e.Env, func(p *place) error { return p.read(e) })
	case *effect.Write:
		return in(e.Env, func(p *place) error { return p.write(entries{{e.Path, starlark.String(e.Content)}}) })
	case *effect.Fingerprint:
		return in(e.Env, func(p *place) error {
			e.Result = fmt.Sprintf("%x", sha256.Sum256([]byte(p.dict().String())))
			return nil
		})
	case *effect.Derive:
		return in(cmp.Or(e.Source, e.Env), func(p *place) error { return all.derive(p, e) })
	case *effect.Remove:
		all[e.Env].removed = true
		return nil
	case *effect.Snapshot:
		return in(e.Env, func(p *place) error { e.Result = p.snapshot(e.Name); return nil })
	case *effect.Snapshots:
		return in(e.Env, func(p *place) error { e.Result = slices.Clone(p.refs); return nil })
	case *effect.Rewind:
		return in(e.Env, func(p *place) error { p.files = p.at(e.Ref, p.base); return nil })
	case *effect.Diff:
		return in(e.Env, func(p *place) error { e.Result = p.diff(e.Since); return nil })
	case *effect.Apply:
		return in(e.Env, func(p *place) error {
			return in(e.Source, func(source *place) error { return p.apply(source.tree, e) })
		})
	}
	return failure.New(failure.Unsupported, "a test cannot %s", request.Op())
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
		made.tree = newTree(root, from.at(e.Ref, from.files))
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

// apart returns the place of a check: the artifacts, under the files that are given as text.
func (p *place) apart(e *effect.Verify) *place {
	files := map[string]string{}
	for name, content := range p.files {
		rest, below := strings.CutPrefix(name, p.prefix)
		for part := rest; below; part = path.Dir(part) {
			if slices.ContainsFunc(e.Artifacts, func(pattern string) bool {
				fits, _ := path.Match(path.Clean(pattern), part)
				return fits
			}) {
				files[rest] = content
			}
			below = part != "."
		}
	}
	maps.Copy(files, e.Texts)
	return &place{tree: newTree("/verify", files)}
}

func (p *place) workdir() string { return path.Join(p.root, p.prefix) }

// resolve returns a path's name in the tree.
func (p *place) resolve(name string) (string, error) {
	relative := strings.TrimPrefix(name, p.workdir()+"/")
	if !filepath.IsLocal(relative) {
		return "", failure.New(failure.Denied, "%q is outside %s", name, p.workdir())
	}
	return path.Join(p.prefix, relative), nil
}

func (p *place) read(e *effect.Read) error {
	name, err := p.resolve(e.Path)
	content, found := p.files[name]
	if err == nil && !found {
		err = failure.New(failure.NotFound, "cannot read %s: no such file", e.Path)
	}
	e.Result = effect.Bytes(content)
	return err
}

// write sets files to strings, and deletes those that are None.
func (p *place) write(files entries) error {
	if err := files.checkFiles(); err != nil {
		return err
	}
	for _, file := range files {
		name, err := p.resolve(file.name)
		if err != nil {
			return err
		}
		if delete(p.files, name); file.value != starlark.None {
			p.files[name] = plain(file.value)
		}
	}
	return nil
}

func (p *place) dict() *starlark.Dict {
	below := map[string]string{}
	for name, content := range p.files {
		if rest, ok := strings.CutPrefix(name, p.prefix); ok {
			below[rest] = content
		}
	}
	return stringDict(below)
}
