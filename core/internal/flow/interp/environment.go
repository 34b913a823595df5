package interp

import (
	"cmp"
	"fmt"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/permit"
)

// An environment is the flow's side of a working directory.
type environment struct {
	name      effect.Env
	workdir   string
	role      decl.EnvRole // the running flow's declaration of it, or of the environment that it was derived from
	removable bool
	derived   bool
	foreign   bool // a runner has the environment, and sees more of it than Starlark does
	host      Host
}

// A Host says where an environment is, in the words of -e. The zero Host is this machine.
type Host struct{ Backend, Provider string }

// place names the environment alike in a resumed run, where the step that derives it has another ID.
func (env environment) place() string {
	if env.derived {
		return env.workdir
	}
	return string(env.name)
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
	made := &object{kind: "environment", handle: env, attrs: starlark.StringDict{
		"workdir":     starlark.String(env.workdir),
		"exec":        builtin("exec", env.exec),
		"verify":      builtin("verify", env.verify),
		"read":        builtin("read", env.read),
		"write":       builtin("write", env.write),
		"glob":        builtin("glob", env.glob),
		"exists":      builtin("exists", env.exists),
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
	if env.foreign {
		made.attrs["role"] = starlark.String(env.role.Name)
		made.attrs["backend"] = starlark.String(cmp.Or(env.host.Backend, spec.Local))
		made.attrs["provider"] = starlark.String(env.host.Provider)
		made.attrs["remove_clone"] = builtin("remove_clone", env.removeNamed(effect.Clone))
		made.attrs["remove_scratch"] = builtin("remove_scratch", env.removeNamed(effect.Scratch))
	}
	return made
}

// withAnywhere adds anywhere= to the arguments of a runner's read() or write().
func (env environment) withAnywhere(anywhere *bool, pairs ...any) []any {
	if env.foreign {
		return append(pairs, "anywhere?", anywhere)
	}
	return pairs
}

func (env environment) read(c invocation) (starlark.Value, error) {
	read := &effect.Read{Env: env.name}
	err := c.request(read, env.withAnywhere(&read.Anywhere, "path", &read.Path)...)
	return starlark.String(read.Result), err
}

func (env environment) write(c invocation) (starlark.Value, error) {
	write := &effect.Write{Env: env.name}
	return starlark.None, c.request(write, env.withAnywhere(&write.Anywhere, "path", &write.Path, "content", &write.Content)...)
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
	env.name = request.Result.Env
	env.workdir = string(request.Result.Workdir)
	env.removable = request.Kind != effect.Subdir
	env.derived = true
	return env.object(), nil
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

// removeNamed returns the built-in remove_clone(id) or remove_scratch(id).
func (env environment) removeNamed(kind string) func(invocation) (starlark.Value, error) {
	return func(c invocation) (starlark.Value, error) {
		request := &effect.RemoveNamed{Env: env.name, Kind: kind}
		if err := c.unpack("id", &request.ID); err != nil {
			return nil, err
		}
		if request.ID == "" {
			return nil, c.errorf("the id is empty; use remove() on a %s that has none", kind)
		}
		return starlark.None, perform(c, request)
	}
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
	err := c.request(pick, "commit", &pick.Commit, "onto?", &pick.Onto)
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

// lend returns the environment in a role of the called flow to. The role may ask for no more than the caller declared, because only
// that was checked before the run.
func (env environment) lend(to *Flow, role decl.EnvRole) (envArg, error) {
	has := env.role
	role.Grant = has.Grant.Lend(role.Grant)
	err := permit.CheckGrant(role.Name, role.Grant, has.Name, has.Grant)
	switch {
	case has.Pool && !role.Pool:
		err = fmt.Errorf("%s needs a folder, and %s is a pool; pass its instance()", role.Name, has.Name)
	case err == nil && (role.Needs.CPUs > has.Needs.CPUs || role.Needs.Memory > has.Needs.Memory || role.Needs.GPUs > has.Needs.GPUs):
		err = fmt.Errorf("%s needs %s; declare as much for %s in this flow", role.Name, role.Needs, has.Name)
	}
	env.role = role
	env.removable = false
	env.foreign = to.Runner != nil
	return envArg{env.object()}, err
}

func (env environment) exec(c invocation) (starlark.Value, error) { return env.run(c, nil) }

// verify is like exec, but runs the command in a fresh folder that has only the artifacts= and files=.
func (env environment) verify(c invocation) (starlark.Value, error) {
	verify := &effect.Verify{Flow: branchOf(c.thread).frame.flow.Path}
	return env.run(c, verify, "artifacts??", (*artifacts)(&verify.Artifacts), "files??", (*overlay)(verify))
}

// run serves exec() and, if verify is not nil, verify(). more has the pairs for verify's own arguments.
func (env environment) run(c invocation, verify *effect.Verify, more ...any) (starlark.Value, error) {
	var (
		command starlark.Value
		timeout duration
		vars    dictOf[starlark.String]
		check   bool
	)
	pairs := []any{"command", &command, "timeout??", &timeout, "vars??", &vars, "check?", &check, "housekeeping?", &c.housekeeping}
	if err := c.unpackKeywords(1, append(pairs, more...)...); err != nil {
		return nil, err
	}
	exec := &effect.Exec{Env: env.name, Timeout: timeout.Duration, Verify: verify}
	if script, ok := starlark.AsString(command); ok {
		exec.Script = script
	} else if err := (*stringsArg)(&exec.Argv).Unpack(command); err != nil {
		return nil, c.errorf("%w, or a script as one string", err)
	}
	if strings.TrimSpace(exec.Script) == "" && len(exec.Argv) == 0 {
		return nil, c.errorf("the command is empty")
	}
	if len(vars) > 0 {
		exec.Vars = map[string]string{}
	}
	for _, v := range vars {
		if v.name == "" || strings.ContainsAny(v.name, "=\x00") {
			return nil, c.errorf("vars: %q cannot name a variable", v.name)
		}
		exec.Vars[v.name] = string(v.value)
	}
	return execute(c, exec, check)
}

func (env environment) branch(c invocation) (starlark.Value, error) {
	request := &effect.Branch{In: env.in()}
	if err := c.request(request); err != nil {
		return nil, err
	}
	b := gitBranch{request.Result, env}
	return newObject("branch", starlark.StringDict{
		"name":     starlark.String(strings.TrimPrefix(string(b.Ref), "refs/heads/")),
		"start":    starlark.String(b.Start),
		"epic":     starlark.String(b.Epic),
		"subjects": StringList(b.Subjects),
		"dirty":    starlark.Bool(b.Dirty),
		"hooked":   starlark.Bool(b.Hooked),
		"hooks":    starlark.String(b.Hooks),
		"tip":      env.method("tip", b.tip),
		"commit":   env.method("commit", b.commit),
		"land":     env.method("land", b.land),
		"keep":     env.method("keep", b.keepOrDrop(false)),
		"drop":     env.method("drop", b.keepOrDrop(true)),
	}), nil
}

// A gitBranch is the flow's side of the branch that its commits land on.
type gitBranch struct {
	effect.BranchResult
	env environment
}

func (b gitBranch) tip(c invocation) (starlark.Value, error) {
	var name string
	if err := c.unpack("name??", &name); err != nil {
		return nil, err
	}
	tip := &effect.Tip{In: b.env.in(), Ref: b.Ref}
	if name != "" {
		tip.Ref = effect.Bytes("refs/heads/" + name)
	}
	err := perform(c, tip)
	return newObject("tip", starlark.StringDict{
		"commit":      starlark.String(tip.Result.Commit),
		"checked_out": starlark.Bool(tip.Result.CheckedOut),
	}), err
}

func (b gitBranch) commit(c invocation) (starlark.Value, error) {
	var worktree envArg
	var timeout duration
	commit := &effect.Commit{In: b.env.in(), Hooks: true, Ignored: b.Ignored}
	err := c.unpackKeywords(3, "worktree", &worktree, "base", &commit.Base, "message", &commit.Message, "hooks?", &commit.Hooks, "timeout??", &timeout)
	if err != nil {
		return nil, err
	}
	commit.From = worktree.from()
	commit.Timeout = timeout.Duration
	err = perform(c, commit)
	return newObject("committed", starlark.StringDict{
		"commit":  stringOrNone(commit.Result.Commit),
		"refusal": starlark.String(commit.Result.Refusal),
		"hook":    stringOrNone(commit.Result.Hook),
	}), err
}

func (b gitBranch) land(c invocation) (starlark.Value, error) {
	land := &effect.Land{In: b.env.in(), Ref: b.Ref}
	if err := c.unpackKeywords(1, "commit", &land.Commit, "spare??", (*stringsArg)(&land.Spare)); err != nil {
		return nil, err
	}
	err := perform(c, land)
	return stringOrNone(land.Result.Commit), err
}

// keepOrDrop returns the built-in keep(name, commit), or else drop(name, commit).
func (b gitBranch) keepOrDrop(drop bool) func(invocation) (starlark.Value, error) {
	return func(c invocation) (starlark.Value, error) {
		keep := &effect.Keep{In: b.env.in(), Drop: drop}
		return starlark.None, c.request(keep, "name", &keep.Name, "commit", &keep.Commit)
	}
}
