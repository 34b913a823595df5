package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/env/forge"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/run/pullrequest"
)

// planForge settles the run's remote. If the run needs the forge, it opens that and keeps its token from every process of the run.
// It must come before the roles are filled, which hands out the variables.
func planForge(ctx context.Context, p *Plan) (err error) {
	scopes := p.Vars.Scopes
	environ := scopes.Known().Environ()
	if previous := p.Previous(); previous != nil {
		p.GitRemote = previous.Began.Remote
	}
	if p.GitRemote == nil {
		p.GitRemote = forge.CurrentRemote(ctx, p.Request.Workspace, environ)
	}
	open := forge.OpenRemote
	if p.Request.PullRequest {
		open = pullrequest.Check
	} else if !p.Flow.UsesForge() {
		return nil
	}
	if p.Forge, err = open(ctx, p.Request.Workspace, p.GitRemote, p.Settings, environ); err != nil {
		return err
	}
	scopes.Secrets = append(scopes.Secrets, p.Forge.Token) // the masker begins with these
	token := newForgeToken(p.Forge.Token)
	if err := errors.Join(token.checkRequest(p), token.checkVariables(p), token.checkFiles(ctx, p)); err != nil {
		return err
	}
	token.withhold(scopes, p.Forge.TokenVariables)
	return nil
}

// checkForgeToken refuses an account or a runtime that has the token among its variables, as a
// stored secret or a literal value. Those variables are known only once the roles are filled.
func checkForgeToken(p *Plan) error {
	if p.Forge == nil {
		return nil
	}
	var sets []scope.Set
	for _, a := range p.Agents.each() {
		own := p.Vars.of(*a).Only(func(name string) bool { return slices.Contains(a.Account.Variables, name) })
		sets = append(sets, own)
	}
	for _, choices := range p.Runtimes {
		for _, choice := range choices {
			sets = append(sets, choice.Vars)
		}
	}
	return newForgeToken(p.Forge.Token).checkSets(sets)
}

// A forgeToken finds the places where the run's token would reach an agent or a command.
type forgeToken struct {
	value  string
	masker secret.Masker
}

func newForgeToken(value string) forgeToken { return forgeToken{value, secret.Masker{}.With(value)} }

// isIn reports whether text has the whole token, plain or encoded as in a header.
func (t forgeToken) isIn(text string) bool {
	return holdsAny(text, []string{t.value}) || t.masker.Keys(text) != text
}

func (t forgeToken) checkRequest(p *Plan) error {
	if t.isIn(p.Request.Task) || slices.ContainsFunc(slices.Collect(maps.Values(p.ParamsTyped)), t.isIn) {
		return errors.New("the task or a param holds the forge's token, which no agent may get; take it out")
	}
	return nil
}

// checkVariables refuses the variables that the user has named for some process, and that hold the token.
func (t forgeToken) checkVariables(p *Plan) error {
	scopes := p.Vars.Scopes
	sets := []scope.Set{scopes.Environment, scopes.Verifier}
	for _, role := range p.Flow.RoleNames() {
		// Any fault in these is reported when the role is filled.
		own, _ := scopes.Agent(role)
		sets = append(sets, own)
		for _, server := range p.Settings.Scopes.Servers(role) {
			vars, _ := scopes.Resolve(server.Env)
			headers, _ := scopes.Resolve(server.Headers)
			sets = append(sets, vars, headers)
		}
	}
	return t.checkSets(sets)
}

func (t forgeToken) checkSets(sets []scope.Set) error {
	faults := map[string]error{}
	for _, set := range sets {
		for name, variable := range set {
			if t.isIn(variable.Value) {
				faults[variable.From] = fmt.Errorf("%s puts the forge's token in %s, and no agent or command may get it; leave that out, or give it a token of its own", variable.From, name)
			}
		}
	}
	var all error
	for _, from := range slices.Sorted(maps.Keys(faults)) {
		all = errors.Join(all, faults[from])
	}
	return all
}

// checkFiles refuses a token that lies where tokens usually do in a project, since the fence shows those files.
func (t forgeToken) checkFiles(ctx context.Context, p *Plan) error {
	if p.Request.NoFence {
		return nil
	}
	var faults []error
	project := secret.Masker{}.With()
	project.LearnProject(p.Request.Workspace)
	if slices.ContainsFunc(project.Values(), t.isIn) {
		faults = append(faults, errors.New("a .env or .envrc file of the project holds the forge's token, and agents can read it; move the token out of the project"))
	}
	workspace := p.local(p.Request.Workspace)
	workspace.Vars = p.Vars.Scopes.Inherited.Passed.Environ()
	dirs, err := git.In(workspace).Line(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir", "--git-dir")
	if err != nil {
		return fmt.Errorf("cannot make sure that git's settings lack the forge's token: %w", err)
	}
	common, own, _ := strings.Cut(dirs, "\n")
	settings := gitSettings{}
	settings.read(filepath.Join(common, "config"))
	settings.read(filepath.Join(own, "config.worktree"))
	for _, path := range slices.Sorted(maps.Keys(settings)) {
		if t.isIn(settings[path]) {
			faults = append(faults, fmt.Errorf("git's settings file %q holds the forge's token, and agents can read it; take it out of the remote's URL "+
				"or of http.extraHeader, which actions/checkout sets unless it has persist-credentials: false", path))
		}
	}
	return errors.Join(faults...)
}

// withhold forgets each of hmz's own variables that holds the token, so that no process inherits
// it and no later ${VAR} finds it. Other forges' tokens are not inherited either, but may be named.
func (t forgeToken) withhold(scopes *scope.Scopes, names []string) {
	holds := func(_ string, variable scope.Variable) bool { return t.isIn(variable.Value) }
	maps.DeleteFunc(scopes.Shell, holds)
	maps.DeleteFunc(scopes.Files, holds)
	maps.DeleteFunc(scopes.Inherited.Withheld, func(_, value string) bool { return t.isIn(value) }) // or a note would say how to pass it on
	maps.DeleteFunc(scopes.Inherited.Passed, func(name string, variable scope.Variable) bool {
		return holds(name, variable) || slices.Contains(names, name)
	})
}
