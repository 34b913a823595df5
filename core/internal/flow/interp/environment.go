package interp

import (
	"errors"
	"fmt"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
)

// An environment is the flow's side of a working directory.
type environment struct {
	name      effect.Env
	workdir   string
	role      decl.EnvRole // the running flow's declaration of it, or of the environment that it was derived from
	removable bool
}

// method returns a built-in whose effects are fenced by the environment's grant.
func (env environment) method(name string, method func(invocation) (starlark.Value, error)) *starlark.Builtin {
	return builtin(name, func(c invocation) (starlark.Value, error) {
		c.grant = env.role.Grant
		return method(c)
	})
}

func (env environment) object() *object {
	builtin := env.method
	if env.role.Pool {
		return &object{kind: "pool", handle: env, attrs: starlark.StringDict{"instance": builtin("instance", env.instance)}}
	}
	return &object{kind: "environment", handle: env, attrs: starlark.StringDict{
		"workdir":     starlark.String(env.workdir),
		"exec":        builtin("exec", env.exec),
		"verify":      builtin("verify", env.verify),
		"read":        builtin("read", env.read),
		"write":       builtin("write", env.write),
		"fingerprint": builtin("fingerprint", env.fingerprint),
		"subdir":      builtin("subdir", env.subdir),
		"worktree":    builtin("worktree", env.worktree),
		"clone":       builtin("clone", env.temporary(effect.Clone)),
		"scratch":     builtin("scratch", env.temporary(effect.Scratch)),
		"instance":    builtin("instance", env.instance),
		"remove":      builtin("remove", env.remove),
		"snapshot":    builtin("snapshot", env.snapshot),
		"snapshots":   builtin("snapshots", env.snapshots),
		"rewind":      builtin("rewind", env.rewind),
		"diff":        builtin("diff", env.diff),
		"apply":       builtin("apply", env.apply),
		"changes":     builtin("changes", env.changes),
		"baseline":    builtin("baseline", env.baseline),
		"restore":     builtin("restore", env.restore),
		"patch":       builtin("patch", env.patch),
		"pick":        builtin("pick", env.pick),
		"ignored":     builtin("ignored", env.ignored),
		"borrow":      builtin("borrow", env.borrow),
		"commit_all":  builtin("commit_all", env.commitAll),
		"head":        builtin("head", env.head),
		"branch":      builtin("branch", env.branch),
	}}
}

// envArg unpacks an environment.
type envArg struct{ *object }

func (a *envArg) Unpack(v starlark.Value) error {
	env, ok := handleOf[environment](v)
	if !ok {
		return fmt.Errorf("got %s, want an environment such as ctx.workspace", v.Type())
	}
	if env.role.Pool {
		return errors.New("got a pool, want an environment such as its instance()")
	}
	a.object = v.(*object)
	return nil
}

func (a envArg) env() environment { return a.handle.(environment) }
func (a envArg) name() effect.Env { return a.env().name }

func (env environment) read(c invocation) (starlark.Value, error) {
	read := &effect.Read{Env: env.name}
	err := c.request(read, "path", &read.Path)
	return starlark.String(read.Result), err
}

func (env environment) write(c invocation) (starlark.Value, error) {
	write := &effect.Write{Env: env.name}
	return starlark.None, c.request(write, "path", &write.Path, "content", &write.Content)
}

func (env environment) fingerprint(c invocation) (starlark.Value, error) {
	fingerprint := &effect.Fingerprint{Env: env.name}
	err := c.request(fingerprint)
	return starlark.String(fingerprint.Result), err
}

func (env environment) subdir(c invocation) (starlark.Value, error) {
	request := &effect.Derive{Env: env.name, Kind: effect.Subdir}
	if err := c.unpack("path", &request.Path); err != nil {
		return nil, err
	}
	return env.derive(c, request)
}

func (env environment) worktree(c invocation) (starlark.Value, error) {
	request := &effect.Derive{Env: env.name, Kind: effect.Worktree, Ref: "HEAD", Copy: []string{".env"}}
	ignored := true
	refs := "all"
	if err := c.unpackKeywords(1, "ref??", &request.Ref, "dir??", &request.Path, "copy??", (*stringsArg)(&request.Copy), "ignored??", &ignored, "refs??", &refs); err != nil {
		return nil, err
	}
	if refs != "all" && refs != "read" {
		return nil, fmt.Errorf(`worktree: refs is %q; use "all" or "read"`, refs)
	}
	request.Bare = !ignored
	request.SparesRefs = refs == "read"
	return env.derive(c, request)
}

// temporary returns the built-in clone(id=) or scratch(id=).
func (env environment) temporary(kind string) func(invocation) (starlark.Value, error) {
	return func(c invocation) (starlark.Value, error) {
		request := &effect.Derive{Env: env.name, Kind: kind}
		if err := c.unpack("id??", &request.ID); err != nil {
			return nil, err
		}
		return env.derive(c, request)
	}
}

// instance opens a new instance of the environment with a copy of source, which is the workspace by default.
func (env environment) instance(c invocation) (starlark.Value, error) {
	source := branchOf(c.thread).frame.workspace
	if err := c.unpack("source??", &source); err != nil {
		return nil, err
	}
	env.role.Pool = false
	return env.derive(c, &effect.Derive{Env: env.name, Kind: effect.Instance, Source: source.name(), SourceGrant: source.env().role.Grant})
}

func (env environment) derive(c invocation, request *effect.Derive) (starlark.Value, error) {
	if err := perform(c, request); err != nil {
		return nil, err
	}
	made := request.Result
	return environment{name: made.Env, workdir: string(made.Workdir), role: env.role, removable: request.Kind != effect.Subdir}.object(), nil
}

func (env environment) remove(c invocation) (starlark.Value, error) {
	request := &effect.Remove{Env: env.name}
	if err := c.unpack("discard?", &request.Discard); err != nil {
		return nil, err
	}
	if !env.removable {
		return nil, c.errorf("only what clone(), scratch(), instance() or worktree() returned can be removed")
	}
	return starlark.None, perform(c, request)
}

func (env environment) snapshot(c invocation) (starlark.Value, error) {
	snapshot := &effect.Snapshot{Env: env.name}
	err := c.request(snapshot, "name??", &snapshot.Name)
	return starlark.String(snapshot.Result), err
}

func (env environment) snapshots(c invocation) (starlark.Value, error) {
	snapshots := &effect.Snapshots{Env: env.name}
	err := c.request(snapshots)
	return StringList(snapshots.Result), err
}

func (env environment) rewind(c invocation) (starlark.Value, error) {
	rewind := &effect.Rewind{Env: env.name}
	return starlark.None, c.request(rewind, "ref", &rewind.Ref)
}

func (env environment) diff(c invocation) (starlark.Value, error) {
	diff := &effect.Diff{Env: env.name}
	err := c.request(diff, "since??", &diff.Since)
	return starlark.String(diff.Result), err
}

func (env environment) apply(c invocation) (starlark.Value, error) {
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
		"files":     StringList(apply.Result.Files),
		"conflicts": StringList(apply.Result.Conflicts),
	}), nil
}

func (env environment) in() effect.In { return effect.In{Env: env.name} }

func (a envArg) from() effect.From {
	return effect.From{Source: a.name(), SourceGrant: a.env().role.Grant}
}

func (env environment) changes(c invocation) (starlark.Value, error) {
	changes := &effect.Changes{In: env.in()}
	err := c.request(changes, "since??", &changes.Since)
	byPath := starlark.NewDict(len(changes.Result))
	for _, change := range changes.Result {
		_ = byPath.SetKey(starlark.String(change.Path), starlark.String(change.How)) // a new dict takes any string
	}
	return byPath, err
}

func (env environment) baseline(c invocation) (starlark.Value, error) {
	baseline := &effect.Baseline{In: env.in()}
	err := c.request(baseline, "to??", &baseline.To)
	return starlark.String(baseline.Result), err
}

func (env environment) restore(c invocation) (starlark.Value, error) {
	restore := &effect.Restore{In: env.in()}
	if err := c.unpack("paths", (*stringsArg)(&restore.Paths)); err != nil {
		return nil, err
	}
	if len(restore.Paths) == 0 {
		return starlark.None, nil
	}
	return starlark.None, perform(c, restore)
}

func (env environment) patch(c invocation) (starlark.Value, error) {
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

func (env environment) pick(c invocation) (starlark.Value, error) {
	pick := &effect.Pick{In: env.in()}
	err := c.request(pick, "commit", &pick.Commit)
	return StringList(pick.Result), err
}

func (env environment) ignored(c invocation) (starlark.Value, error) {
	var original envArg
	if err := c.unpack("original", &original); err != nil {
		return nil, err
	}
	ignored := &effect.Ignored{In: env.in(), From: original.from()}
	err := perform(c, ignored)
	return newObject("ignored", starlark.StringDict{
		"new":          StringList(ignored.Result.New),
		"modified":     StringList(ignored.Result.Modified),
		"dependencies": StringList(ignored.Result.Dependencies),
	}), err
}

func (env environment) borrow(c invocation) (starlark.Value, error) {
	var source envArg
	var paths stringsArg
	if err := c.unpack("source", &source, "paths", &paths); err != nil {
		return nil, err
	}
	if len(paths) == 0 {
		return starlark.None, nil
	}
	return starlark.None, perform(c, &effect.Borrow{In: env.in(), From: source.from(), Paths: paths})
}

func (env environment) head(c invocation) (starlark.Value, error) {
	head := &effect.Head{In: env.in()}
	err := c.request(head)
	return stringOrNone(string(head.Result)), err
}

func (env environment) commitAll(c invocation) (starlark.Value, error) {
	commit := &effect.CommitAll{In: env.in()}
	err := c.request(commit, "message", &commit.Message)
	return starlark.Bool(commit.Result), err
}
