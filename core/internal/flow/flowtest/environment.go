package flowtest

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/sdk/plugin/failure"
)

// An environment is a simulated working directory: a folder of a tree.
type environment struct {
	*tree
	prefix string // "", or ending in a slash
}

func (env *environment) workdir() string { return path.Join(env.root, env.prefix) }

// resolve returns a path's name in the tree.
func (env *environment) resolve(name string) (string, error) {
	relative := strings.TrimPrefix(name, env.workdir()+"/")
	if !filepath.IsLocal(relative) {
		return "", failure.New(failure.Denied, "%q is outside %s", name, env.workdir())
	}
	return path.Join(env.prefix, relative), nil
}

func (env *environment) read(e *effect.Read) error {
	name, err := env.resolve(e.Path)
	if err != nil {
		return err
	}
	content, found := env.files[name]
	if !found {
		return failure.New(failure.NotFound, "cannot read %s: no such file", e.Path)
	}
	e.Result = effect.Bytes(content)
	return nil
}

// write sets files to strings, and deletes those that are None.
func (env *environment) write(files entries) error {
	if err := files.checkFiles(); err != nil {
		return err
	}
	for _, file := range files {
		name, err := env.resolve(file.name)
		if err != nil {
			return err
		}
		delete(env.files, name)
		if file.value != starlark.None {
			env.files[name] = interp.Str(file.value)
		}
	}
	return nil
}

func (env *environment) dict() *starlark.Dict {
	below := map[string]string{}
	for name, content := range env.files {
		if rest, ok := strings.CutPrefix(name, env.prefix); ok {
			below[rest] = content
		}
	}
	return stringDict(below)
}

// forVerify returns the fresh folder in which verify() runs: the artifacts, overlaid with the files given as text.
func (env *environment) forVerify(e *effect.Verify) *environment {
	files := map[string]string{}
	for name, content := range env.files {
		rest, below := strings.CutPrefix(name, env.prefix)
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
	return &environment{tree: newTree("/verify", files)}
}

func (env *environment) apply(source *tree, e *effect.Apply) error {
	merged := maps.Clone(env.files)
	for _, name := range source.changed(source.base) {
		if same(env.files, source.files, name) {
			continue
		}
		shown := effect.Bytes(strings.TrimPrefix(name, env.prefix))
		e.Result.Files = append(e.Result.Files, shown)
		theirs, kept := source.files[name]
		switch {
		case !same(env.files, source.base, name):
			e.Result.Conflicts = append(e.Result.Conflicts, shown)
			merged[name] = "<<<<<<< ours\n" + lines("", env.files[name]) + "=======\n" + lines("", theirs) + ">>>>>>> theirs\n"
		case kept:
			merged[name] = theirs
		default:
			delete(merged, name)
		}
	}
	if len(e.Result.Conflicts) > 0 && !e.Mark {
		return failure.New(failure.Conflict, "both %s and %s changed %s; nothing was changed", env.root, source.root, e.Result.Conflicts)
	}
	env.files = merged
	return nil
}

func (env *environment) land(e *effect.Land) error {
	repo := env.repo
	change, err := repo.change(e.Commit)
	if err != nil || repo.commits[e.Commit].parent != repo.tip() {
		return err
	}
	change.files = maps.Clone(change.files)
	for _, name := range e.Spare {
		name = path.Join(env.prefix, name)
		if !same(env.files, change.base, name) {
			change.files.take(change.base, name)
		}
	}
	if err := env.apply(change, &effect.Apply{}); err != nil {
		return err
	}
	repo.landed = append(repo.landed, e.Commit)
	e.Result.Commit = e.Commit
	return nil
}

func (env *environment) patch(e *effect.Patch) error {
	read := &effect.Read{Path: e.Path}
	if err := env.read(read); err != nil {
		return err
	}
	var content string
	content, e.Result = e.Edits.Apply(string(read.Result))
	return env.write(entries{{e.Path, starlark.String(content)}})
}

func (env *environment) changes(since string) (changes []effect.Change) {
	before := env.at(since, env.base)
	if c, isCommit := env.repo.commits[since]; isCommit {
		before = c.files
	}
	for _, name := range env.changed(before) {
		how := "modified"
		if _, was := before[name]; !was {
			how = "added"
		}
		if _, is := env.files[name]; !is {
			how = "deleted"
		}
		changes = append(changes, effect.Change{Path: effect.Bytes(strings.TrimPrefix(name, env.prefix)), How: how})
	}
	return changes
}

// ignored classifies the git-ignored files. The only dependencies that it knows are those in node_modules.
func (env *environment) ignored(original contents) (ignored effect.IgnoredResult) {
	const dependencies = "node_modules"
	for _, name := range slices.Sorted(maps.Keys(env.files)) {
		_, isKnown := original[name]
		switch {
		case !env.files.ignores(name):
		case strings.HasPrefix(name, env.prefix+dependencies+"/"):
			ignored.Dependencies = []effect.Bytes{dependencies}
		case !isKnown:
			ignored.New = append(ignored.New, effect.Bytes(strings.TrimPrefix(name, env.prefix)))
		case !same(env.files, original, name):
			ignored.Modified = append(ignored.Modified, effect.Bytes(strings.TrimPrefix(name, env.prefix)))
		}
	}
	return ignored
}

func (env *environment) borrow(source contents, paths []string) {
	for _, name := range changed(env.files, source) {
		isWanted := slices.ContainsFunc(paths, func(wanted string) bool { return strings.HasPrefix(name+"/", path.Join(env.prefix, wanted)+"/") })
		if isWanted {
			env.files.take(source, name)
		}
	}
}

type environments map[effect.Env]*environment

func (all environments) find(name effect.Env) (*environment, error) {
	if env := all[name]; !env.removed {
		return env, nil
	}
	return nil, failure.New(failure.NotFound, "%s has been removed", all[name].root)
}

// others returns the files of every tree but the workspace's, by its root.
func (all environments) others() *starlark.Dict {
	trees := new(starlark.Dict)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if t := all[name].tree; !t.removed && t != all[effect.Workspace].tree {
			_ = trees.SetKey(starlark.String(t.root), stringDict(t.files)) // a new dict takes any string
		}
	}
	return trees
}

// do carries out an effect on files.
func (all environments) do(request effect.Effect) error {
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
	env, err := all.find(name)
	if err != nil {
		return err
	}
	switch e := request.(type) {
	case *effect.Read:
		return env.read(e)
	case *effect.Write:
		return env.write(entries{{e.Path, starlark.String(e.Content)}})
	case *effect.Glob:
		return env.glob(e)
	case *effect.Exists:
		return env.exists(e)
	case *effect.RemoveNamed:
		for _, other := range all {
			other.removed = other.removed || other.root == path.Join(env.root+"."+e.Kind, e.ID)
		}
	case *effect.Fingerprint:
		e.Result = fmt.Sprintf("%x", sha256.Sum256([]byte(env.dict().String())))
	case *effect.Derive:
		return all.derive(env, e)
	case *effect.Snapshot:
		e.Result = env.snapshot(e.Name)
	case *effect.Snapshots:
		e.Result = slices.Clone(env.refs)
	case *effect.Rewind:
		env.files = env.at(e.Ref, env.base)
	case *effect.Diff:
		e.Result = env.diff(e.Since)
	case *effect.Apply:
		source, err := all.find(e.Source)
		if err != nil {
			return err
		}
		return env.apply(source.tree, e)
	case effect.Landing:
		return all.landing(env, e)
	}
	return nil
}

func (all environments) derive(from *environment, e *effect.Derive) error {
	made := &environment{prefix: from.prefix}
	root := path.Join(from.root+"."+e.Kind, cmp.Or(e.ID, e.Path, strconv.Itoa(len(all))))
	switch e.Kind {
	case effect.Subdir:
		dir, err := from.resolve(e.Path)
		if err != nil {
			return err
		}
		made = &environment{from.tree, strings.TrimPrefix(dir+"/", "./")}
	case effect.Scratch:
		made = &environment{tree: newTree(root, nil)}
	default:
		made.tree = newTree(root, from.checkOut(e.Ref))
		made.repo = from.repo
		made.refs = slices.Clone(from.refs)
		made.snapshots = maps.Clone(from.snapshots)
	}
	for _, other := range all {
		if other.root == made.root && !other.removed { // deriving the same id again gives the same copy
			made.tree = other.tree
		}
	}
	e.Result = effect.DeriveResult{Env: effect.Env("#" + strconv.Itoa(len(all))), Workdir: effect.Bytes(made.workdir())}
	all[e.Result.Env] = made
	return nil
}

// moveOnto makes the worktree that a commit was made of a worktree of another commit. Its ignored files stay.
func (env *environment) moveOnto(e *effect.Pick) error {
	own, onto := env.repo.commits[e.Commit].files, env.repo.commits[e.Onto].files
	if len(env.changes(e.Commit)) > 0 {
		return failure.New(failure.Conflict, "it has other changes than the commit's; pick that into a new worktree")
	}
	for name := range own {
		delete(env.files, name)
	}
	maps.Copy(env.files, onto)
	env.base = onto
	return nil
}

// landing carries out an [effect.Landing] in env.
func (all environments) landing(env *environment, request effect.Landing) error {
	repo := env.repo
	switch e := request.(type) {
	case *effect.Branch:
		if len(repo.landed) == 0 {
			repo.landed = []string{repo.add(commit{files: env.withChanges(nil, nil)})}
		}
		e.Result = effect.BranchResult{Ref: "refs/heads/main", Start: repo.tip(), Epic: "test"}
	case *effect.Tip:
		e.Result = effect.TipResult{Commit: repo.tip(), CheckedOut: true}
		if kept := repo.kept[strings.TrimPrefix(string(e.Ref), "refs/heads/")]; kept != "" {
			e.Result = effect.TipResult{Commit: kept}
		}
	case *effect.Head:
		e.Result = "main"
	case *effect.Commit:
		source, err := all.find(e.Source)
		if err != nil {
			return err
		}
		files := source.withChanges(repo.commits[e.Base].files, source.base)
		if !maps.Equal(files, repo.commits[e.Base].files) {
			e.Result.Commit = repo.add(commit{e.Base, e.Message, files})
		}
	case *effect.Land:
		return env.land(e)
	case *effect.Keep:
		repo.kept[e.Name] = e.Commit
		if e.Drop {
			delete(repo.kept, e.Name)
		}
	case *effect.Pick:
		change, err := repo.change(e.Commit)
		if err != nil {
			return err
		}
		if e.Onto != "" {
			if err := env.moveOnto(e); err != nil {
				return err
			}
		}
		apply := &effect.Apply{Mark: true}
		err = env.apply(change, apply)
		e.Result = apply.Result.Conflicts
		return err
	case *effect.Baseline:
		e.Result = e.To
		if e.To == "" {
			e.Result = repo.add(commit{files: maps.Clone(env.files)})
		}
		env.base = repo.commits[e.Result].files
	case *effect.Changes:
		e.Result = env.changes(e.Since)
	case *effect.Restore:
		for _, name := range e.Paths {
			env.files.take(env.base, path.Join(env.prefix, name))
		}
	case *effect.Patch:
		return env.patch(e)
	case *effect.Ignored:
		e.Result = env.ignored(all[e.Source].files)
	case *effect.Borrow:
		env.borrow(all[e.Source].files, e.Paths)
	}
	return nil
}
