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

func (env environment) branch(c call) (starlark.Value, error) {
	if err := c.unpack(); err != nil {
		return nil, err
	}
	request := &effect.Branch{In: env.in()}
	if err := perform(c, request); err != nil {
		return nil, err
	}
	b := gitBranch{request.Result, env}
	return newObject("branch", starlark.StringDict{
		"name":     starlark.String(strings.TrimPrefix(string(b.Ref), "refs/heads/")),
		"start":    starlark.String(b.Start),
		"epic":     starlark.String(b.Epic),
		"subjects": listOfBytes(b.Subjects),
		"dirty":    starlark.Bool(b.Dirty),
		"hooked":   starlark.Bool(b.Hooked),
		"hooks":    starlark.String(b.Hooks),
		"tip":      env.method("tip", b.tip),
		"commit":   env.method("commit", b.commit),
		"land":     env.method("land", b.land),
		"keep":     env.method("keep", b.keeper(false)),
		"drop":     env.method("drop", b.keeper(true)),
	}), nil
}

func (env environment) head(c call) (starlark.Value, error) {
	if err := c.unpack(); err != nil {
		return nil, err
	}
	head := &effect.Head{In: env.in()}
	err := perform(c, head)
	return stringOrNone(string(head.Result)), err
}

// commitAll is commit_all(message).
func (env environment) commitAll(c call) (starlark.Value, error) {
	commit := &effect.CommitAll{In: env.in()}
	if err := c.unpack("message", &commit.Message); err != nil {
		return nil, err
	}
	err := perform(c, commit)
	return starlark.Bool(commit.Result), err
}

// tip is tip(name=).
func (b gitBranch) tip(c call) (starlark.Value, error) {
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

// commit is commit(worktree, base, message, hooks=, timeout=).
func (b gitBranch) commit(c call) (starlark.Value, error) {
	var worktree envArg
	var timeout duration
	commit := &effect.Commit{In: b.env.in(), Hooks: true, Ignored: b.Ignored}
	err := c.unpackKeywords(3, "worktree", &worktree, "base", &commit.Base, "message", &commit.Message, "hooks?", &commit.Hooks, "timeout??", &timeout)
	if err != nil {
		return nil, err
	}
	commit.From, commit.Timeout = worktree.from(), timeout.Duration
	err = perform(c, commit)
	return newObject("committed", starlark.StringDict{
		"commit":  stringOrNone(commit.Result.Commit),
		"refusal": starlark.String(commit.Result.Refusal),
		"hook":    stringOrNone(commit.Result.Hook),
	}), err
}

// land is land(commit, spare=).
func (b gitBranch) land(c call) (starlark.Value, error) {
	land := &effect.Land{In: b.env.in(), Ref: b.Ref}
	if err := c.unpackKeywords(1, "commit", &land.Commit, "spare??", (*stringList)(&land.Spare)); err != nil {
		return nil, err
	}
	err := perform(c, land)
	return stringOrNone(land.Result.Commit), err
}

// keeper returns keep(name, commit) or drop(name, commit).
func (b gitBranch) keeper(drop bool) func(call) (starlark.Value, error) {
	return func(c call) (starlark.Value, error) {
		keep := &effect.Keep{In: b.env.in(), Drop: drop}
		if err := c.unpack("name", &keep.Name, "commit", &keep.Commit); err != nil {
			return nil, err
		}
		return starlark.None, perform(c, keep)
	}
}

func stringOrNone(text string) starlark.Value {
	if text == "" {
		return starlark.None
	}
	return starlark.String(text)
}
