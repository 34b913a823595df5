package plan

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/launch"
	"hmz.local/core/internal/agent/toolserver"
	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
)

// Variables are those of a request, each as its flag takes it.
type Variables struct {
	Files                        []string
	Environment, Agent, Verifier []string
	// Adopt, unless nil, is given those of the files' variables that hmz reads
	// from its own environment. It is for a process that has one run.
	Adopt func(name, value string) error
}

// readFiles reads .env files into process, and returns their whole paths.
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

// Vars says which environment variables each of a run's processes gets.
type Vars struct {
	Scopes *scope.Scopes
	Files  []string // the .env files, in full
	Hushed []string // the names that the run's CLIs sign in with, which commands do not get

	typed    []scope.Typed                  // on the command line, of this run or the resumed one
	commands scope.Set                      // what the flow's commands get
	roles    map[string]scope.Set           // what only one role gets
	servers  map[string][]toolserver.Server // each role's MCP servers, with their variables
}

// resolveVars reads the variables that were typed, now or for the run that is resumed.
func resolveVars(p *Plan, process *scope.Process) (err error) {
	given, v := p.Request.Variables, &p.Vars
	v.roles = map[string]scope.Set{}
	v.servers = map[string][]toolserver.Server{}
	shared, sharedErr := scope.ParseFlag(scope.VarFlag, given.Environment)
	agents, agentsErr := scope.ParseFlag(scope.AgentFlag, given.Agent)
	checks, checksErr := scope.ParseFlag(scope.VerifierFlag, given.Verifier)
	v.typed = slices.Concat(shared, agents, checks)
	faults := []error{sharedErr, agentsErr, checksErr}
	for _, t := range v.typed {
		if secret.Holds(t.Name, t.Spelt()) && t.Spelt() != "" {
			p.note(fmt.Sprintf("%s has a secret on the command line, where other users can see it; write '%s=${VAR}' in single quotes", t, t.Name))
		}
		if p.Request.Flow != "" {
			faults = append(faults, checkRoles(p.Flow, spec.Agent{Role: t.Role}))
		}
	}
	if p.Earlier != nil {
		if len(v.Files) == 0 {
			v.Files, err = given.readFiles(process, p.Earlier.EnvFiles, p.Request.Workspace)
			faults = append(faults, err)
		}
		kept := slices.DeleteFunc(p.Earlier.Variables, func(t scope.Typed) bool { return lacksRole(p.Flow, t.Role) })
		v.typed, err = scope.Recall(kept, v.typed)
		faults = append(faults, err)
	}
	if err := errors.Join(faults...); err != nil {
		return err
	}
	v.Scopes, err = scope.New(process, p.Settings.Scopes, v.typed)
	return err
}

// resolveRole looks up the variables and the MCP servers that the user gives to a role, whichever CLI fills it.
func (v Vars) resolveRole(role string, user *settings.Settings) (err error) {
	if v.roles[role], err = v.Scopes.Agent(role); err != nil {
		return err
	}
	configured := user.Scopes.Servers(role)
	for _, name := range slices.Sorted(maps.Keys(configured)) {
		c := configured[name]
		vars, varsErr := v.Scopes.Resolve(c.Env)
		headers, headersErr := v.Scopes.Resolve(c.Headers)
		server := toolserver.Server{Name: name, Command: c.Command, Vars: vars.Environ(), URL: c.URL, Headers: map[string]string{}}
		for header, variable := range headers {
			server.Headers[header] = variable.Value
		}
		v.servers[role] = append(v.servers[role], server)
		err = errors.Join(err, varsErr, headersErr)
	}
	return err
}

// around returns the variables from which the account of a role's CLI is resolved.
func (v Vars) around(role string, listing adapter.Listing) (account.Surroundings, error) {
	s, given := v.Scopes, v.roles[role]
	for _, name := range []string{"HOME", listing.Manifest.Home.Env} {
		if moved, set := given.Over(s.Environment)[name]; set && moved.Value != s.Shell[name].Value {
			return account.Surroundings{}, fmt.Errorf("%s would move the home of %s, which hmz must know; use `hmz account add --home`, or export it before hmz starts", moved.From, listing.Name)
		}
	}
	hushed := listing.Manifest.Hush().Hushed
	credentials := s.Known().Only(func(name string) bool { return slices.Contains(hushed, name) })
	return account.Surroundings{Known: s.Known().Environ(), Inherited: s.Environment.Over(credentials.Over(s.Inherited.Passed)).Environ(), Given: given.Environ()}, nil
}

// separateSecrets keeps what the run's CLIs sign in with from the flow's commands, which run
// what agents wrote, and keeps each account's secrets from the other agents. It begins the masker.
func separateSecrets(p *Plan) {
	v, scopes, agents := &p.Vars, p.Vars.Scopes, p.Agents.each()
	var secrets, agentsOnly []string
	for _, a := range agents {
		v.Hushed = append(v.Hushed, a.Adapter.Manifest.Hushed...)
		secrets = slices.Concat(secrets, a.Account.Secrets, a.Abroad.Secrets)
	}
	for _, a := range agents {
		passCloudKeys(a, scopes.Shell)
		named := v.roles[a.Role].Over(scopes.Environment)
		a.Account.Vars = slices.DeleteFunc(slices.Clone(a.Account.Vars), func(variable string) bool {
			name, value, _ := strings.Cut(variable, "=")
			return holdsAny(value, secrets) && named[name].Value != value && !v.signsInWith(*a, name, value)
		})
	}
	for name, variable := range scopes.Shell {
		if slices.Contains(v.Hushed, name) || holdsAny(variable.Value, secrets) {
			agentsOnly = append(agentsOnly, name)
		}
	}
	inherited := scopes.Inherited.Passed.Only(func(name string) bool { return !slices.Contains(agentsOnly, name) })
	v.commands = scopes.Environment.Over(inherited)
	p.Notes = append(p.Notes, withheldNotes(scopes, agents, agentsOnly, p.Request.Workspace)...)
	for _, a := range agents { // a declined key has a note of its own, which says more
		agentsOnly = slices.DeleteFunc(agentsOnly, func(name string) bool { return slices.Contains(a.Account.Declined, name) })
	}
	if len(agentsOnly) > 0 {
		slices.Sort(agentsOnly)
		p.note("only the agents, not the flow's commands, get " + strings.Join(agentsOnly, ", "))
	}
	p.Masker = secret.FromEnviron(slices.Concat(scopes.Shell.Environ(), scopes.Files.Environ()), v.Hushed).
		With(slices.Concat(secrets, scopes.Secrets, scopes.Inherited.Secrets())...)
}

func holdsAny(value string, secrets []string) bool {
	const shortest = 8 // a shorter secret could be part of any variable by chance
	return slices.ContainsFunc(secrets, func(s string) bool { return len(s) >= shortest && strings.Contains(value, s) })
}

// signsInWith reports whether an agent's CLI needs a variable that holds a secret.
func (v Vars) signsInWith(a launch.Agent, name, value string) bool {
	if a.Gated() {
		return holdsAny(value, a.Account.Secrets) && !holdsAny(value, []string{a.Account.Upstream.Key}) && v.Scopes.Known()[name].Value != value
	}
	return holdsAny(value, a.Account.Secrets) || slices.Contains(a.Adapter.Manifest.Hushed, name)
}

// passCloudKeys gives a CLI that is set to use a cloud the shell's keys for that cloud.
func passCloudKeys(a *launch.Agent, shell scope.Set) {
	given := settings.Environ(a.Account.Vars)
	for _, name := range a.Adapter.Manifest.CloudKeys(func(name string) string { return given[name] }) {
		if _, has := given[name]; !has && shell[name].Value != "" {
			a.Account.Vars = append(slices.Clip(a.Account.Vars), name+"="+shell[name].Value)
		}
	}
}

// withheldNotes list the shell's secrets that no process gets, and tell of each one
// that a CLI's own settings refer to.
func withheldNotes(scopes *scope.Scopes, agents []*launch.Agent, agentsOnly []string, workspace string) (notes []string) {
	passed := scopes.Verifier.Over(scopes.Environment)
	for _, a := range agents {
		given := settings.Environ(a.Account.Vars)
		lacks := scopes.Inherited.Names(func(name string) bool {
			if given[name] == scopes.Shell[name].Value {
				passed[name] = scopes.Shell[name]
			}
			return given[name] != "" || slices.Contains(a.Adapter.Manifest.Hushed, name)
		})
		for _, mention := range a.Places().Mentions(lacks, workspace) {
			notes = append(notes, fmt.Sprintf("%s refers to %s, which role %s does not get; if its MCP server or provider needs that, add %s %[3]s:%[2]s",
				mention.File, mention.Name, a.Role, scope.AgentFlag))
		}
	}
	names := scopes.Inherited.Names(func(name string) bool { return passed[name].From != "" || slices.Contains(agentsOnly, name) })
	if len(names) > 0 {
		notes = slices.Insert(notes, 0, scope.Notice(names))
	}
	return slices.Compact(notes)
}

// learnSecrets completes the masker, once the environments are known and before anything is recorded.
func learnSecrets(p *Plan) {
	scopes := p.Vars.Scopes
	p.Masker.Learn(scopes.Secrets...) // by now these include the runtimes' secrets
	named := []scope.Set{scopes.Files, scopes.Environment, scopes.Verifier}
	for _, set := range slices.AppendSeq(named, maps.Values(p.Vars.roles)) {
		for name, variable := range set {
			if secret.Suspect(name, variable.Value) && !strings.HasPrefix(name, "GIT_CONFIG_KEY_") { // those hold names of git's settings
				p.Masker.Learn(variable.Value)
			}
		}
	}
	if p.Earlier != nil {
		p.Masker.LearnFrom(p.Earlier.Secrets)
	}
	for _, dir := range p.Trees() {
		p.Masker.LearnProject(dir)
	}
}
