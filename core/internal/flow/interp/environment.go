package interp

import (
	"errors"
	"fmt"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
)

// An environment is the flow's side of a working directory.
type environment struct {
	name      effect.Env
	workdir   string
	role      decl.EnvRole // as the running flow declares it, or the one that it is derived from
	removable bool
}

// method returns a built-in whose effects are held to the environment's grant.
func (env environment) method(name string, method func(call) (starlark.Value, error)) *starlark.Builtin {
	return builtin(name, func(c call) (starlark.Value, error) { return method(c.under(env.role.Grant)) })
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
	if env, ok := handleOf[environment](v); !ok {
		return fmt.Errorf("got %s, want an environment such as ctx.workspace", v.Type())
	} else if env.role.Pool {
		return errors.New("got a pool, want an environment such as its instance()")
	}
	a.object = v.(*object)
	return nil
}

func (a envArg) env() environment { return a.handle.(environment) }
func (a envArg) name() effect.Env { return a.env().name }

func (env environment) read(c call) (starlark.Value, error) {
	read := &effect.Read{Env: env.name}
	if err := c.unpack("path", &read.Path); err != nil {
		return nil, err
	}
	err := perform(c, read)
	return starlark.String(read.Result), err
}

func (env environment) write(c call) (starlark.Value, error) {
	write := &effect.Write{Env: env.name}
	if err := c.unpack("path", &write.Path, "content", &write.Content); err != nil {
		return nil, err
	}
	return starlark.None, perform(c, write)
}

func (env environment) fingerprint(c call) (starlark.Value, error) {
	if err := c.unpack(); err != nil {
		return nil, err
	}
	fingerprint := &effect.Fingerprint{Env: env.name}
	err := perform(c, fingerprint)
	return starlark.String(fingerprint.Result), err
}
