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
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/pullrequest"
)

// seekRemote begins to settle the run's remote, which takes up to four git commands.
func seekRemote(ctx context.Context, p *Plan) (await func() *epic.Remote) {
	if previous := p.Previous(); previous != nil && previous.Began.Remote != nil {
		return func() *epic.Remote { return previous.Began.Remote }
	}
	workspace, environ := p.Request.Workspace, p.Vars.Scopes.Known().Environ()
	return meanwhile(func() *epic.Remote { return forge.CurrentRemote(ctx, workspace, environ) })
}

// planForge opens the forge if the run needs it, and keeps its token from every process of the run.
// It must come before the roles are filled, which hands out the variables.
func planForge(ctx context.Context, p *Plan, remote func() *epic.Remote) (err error) {
	scopes := p.Vars.Scopes
	open := forge.OpenRemote
	if p.Request.PullRequest {
		open = pullrequest.Check
	} else if !p.Flow.UsesForge() {
		return nil
	}
	if p.Forge, err = open(ctx, p.Request.Workspace, remote(), p.Settings, scopes.Known().Environ()); err != nil {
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

// checkTokens refuses an account or a runtime that has the forge's token or a secret of the phone among its variables, as a
// stored secret or a literal value. Those variables are known only once the roles are filled.
func checkTokens(p *Plan) error {
	tokens := phoneSecrets(p)
	if p.Forge != nil {
		tokens = append(tokens, newForgeToken(p.Forge.Token))
	}
	if len(tokens) == 0 {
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
	var all error
	for _, token := range tokens {
		all = errors.Join(all, token.checkSets(sets))
	}
	return all
}

// A keptToken finds the places where the forge's token, or a secret of the phone, would reach an agent or a command.
type keptToken struct {
	name   string // for errors
	value  string
	masker secret.Masker
}

func newToken(name, value string) keptToken {
	return keptToken{name, value, secret.Masker{}.With(value)}
}

func newForgeToken(value string) keptToken { return newToken("the forge's token", value) }

// isIn reports whether text has the whole token, plain or encoded as in a header.
func (t keptToken) isIn(text string) bool {
	return holdsAny(text, []string{t.value}) || t.masker.Keys(text) != text
}

func (t keptToken) checkRequest(p *Plan) error {
	if t.isIn(p.Request.Task) || slices.ContainsFunc(slices.Collect(maps.Values(p.ParamsTyped)), t.isIn) {
		return fmt.Errorf("the task or a param holds %s, which no agent may get; take it out", t.name)
	}
	return nil
}

// checkVariables refuses the variables that the user has named for some process, and that hold the token.
func (t keptToken) checkVariables(p *Plan) error {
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

func (t keptToken) checkSets(sets []scope.Set) error {
	faults := map[string]error{}
	for _, set := range sets {
		for name, variable := range set {
			if t.isIn(variable.Value) {
				faults[variable.From] = fmt.Errorf("%s puts %s in %s, and no agent or command may get it; leave that out, or give it a token of its own", variable.From, t.name, name)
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
func (t keptToken) checkFiles(ctx context.Context, p *Plan) error {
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
func (t keptToken) withhold(scopes *scope.Scopes, names []string) {
	holds := func(_ string, variable scope.Variable) bool { return t.isIn(variable.Value) }
	maps.DeleteFunc(scopes.Shell, holds)
	maps.DeleteFunc(scopes.Files, holds)
	maps.DeleteFunc(scopes.Inherited.Withheld, func(_, value string) bool { return t.isIn(value) }) // or a note would say how to pass it on
	maps.DeleteFunc(scopes.Inherited.Passed, func(name string, variable scope.Variable) bool {
		return holds(name, variable) || slices.Contains(names, name)
	})
}
