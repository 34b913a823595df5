package run

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/flow"
)

// Variables are those of a request, each as its flag takes it.
type Variables struct {
	Files                        []string
	Environment, Agent, Verifier []string
	// Adopt, unless nil, is given those of the files' variables that hmz reads
	// from its own environment. It is for a process that has one run.
	Adopt func(name, value string) error
}

// readFiles takes in .env files, and returns their whole paths.
func (v Variables) readFiles(process *scope.Process, files []string, workspace string) (read []string, err error) {
	for _, path := range files {
		if !filepath.IsAbs(path) {
			path = filepath.Join(workspace, path)
		}
		if err := process.Read(path); err != nil {
			return nil, err
		}
		read = append(read, path)
	}
	for name, own := range process.Own() {
		if v.Adopt != nil {
			err = errors.Join(err, v.Adopt(name, own.Value))
		}
	}
	return read, err
}

// resolveScopes reads the variables that were typed, now or for the run that is resumed.
func (r *Run) resolveScopes() (err error) {
	given := r.request.Variables
	shared, sharedErr := scope.ParseFlag(scope.VarFlag, given.Environment)
	agents, agentsErr := scope.ParseFlag(scope.AgentFlag, given.Agent)
	checks, checksErr := scope.ParseFlag(scope.VerifierFlag, given.Verifier)
	r.typedVars = slices.Concat(shared, agents, checks)
	faults := []error{sharedErr, agentsErr, checksErr}
	for _, t := range r.typedVars {
		if secret.Holds(t.Name, t.Spelt()) && t.Spelt() != "" {
			r.notes = append(r.notes, fmt.Sprintf("%s has a secret on the command line, where other users can see it; write '%s=${VAR}' in single quotes", t, t.Name))
		}
		if r.request.Flow != "" {
			faults = append(faults, r.unknownRoles([]spec.Agent{{Role: t.Role}})...)
		}
	}
	if r.earlier != nil {
		if len(r.envFiles) == 0 {
			r.envFiles, err = given.readFiles(r.process, r.earlier.EnvFiles, r.request.Workspace)
		}
		kept := slices.DeleteFunc(r.earlier.Variables, func(t scope.Typed) bool { return len(r.unknownRoles([]spec.Agent{{Role: t.Role}})) > 0 })
		var missing error
		r.typedVars, missing = scope.Recall(kept, r.typedVars)
		faults = append(faults, err, missing)
	}
	if err := errors.Join(faults...); err != nil {
		return err
	}
	r.scopes, err = scope.New(r.process, r.user.Scopes, r.typedVars)
	return err
}

// equipRole resolves what the user gives to a role, whichever CLI fills it.
func (r *Run) equipRole(role flow.Role) (err error) {
	if r.roleVars[role.Name], err = r.scopes.Agent(role.Name); err != nil {
		return err
	}
	r.servers[role.Name], err = r.resolveServers(role.Name)
	return err
}

// surround returns the variables around a CLI in a role.
func (r *Run) surround(role string, listing adapter.Listing) (account.Surroundings, error) {
	s, given := r.scopes, r.roleVars[role]
	for _, name := range []string{"HOME", listing.Manifest.Home.Env} {
		if moved, set := given.Over(s.Environment)[name]; set && moved.Value != s.Shell[name].Value {
			return account.Surroundings{}, fmt.Errorf("%s would move the home of %s, which hmz must know; use `hmz account add --home`, or export it before hmz starts", moved.From, listing.Name)
		}
	}
	hushed := listing.Manifest.Hush().Hushed
	credentials := s.Known().Only(func(name string) bool { return slices.Contains(hushed, name) })
	return account.Surroundings{Known: s.Known().Environ(), Inherited: s.Environment.Over(credentials.Over(s.Inherited.Passed)).Environ(), Given: given.Environ()}, nil
}

// launchAbroad is for other machines, which inherit nothing. A key that the CLI would
// take from the shell here stays here, behind the gateway.
func (r *Run) launchAbroad(listing adapter.Listing, name string, around account.Surroundings) (account.Launch, error) {
	if !r.abroad {
		return account.Launch{}, nil
	}
	if around.Inherited = nil; name == "" || name == account.Local {
		if gated, err := account.ResolveIn(listing, account.Shell, r.user, around); err == nil {
			return gated, nil
		}
	}
	return account.ResolveIn(listing, name, r.user, around)
}
