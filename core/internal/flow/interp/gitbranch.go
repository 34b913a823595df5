package interp

import (
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
)

// A gitBranch is the flow's side of the branch that its commits land on.
type gitBranch struct {
	effect.BranchResult
	env environment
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
