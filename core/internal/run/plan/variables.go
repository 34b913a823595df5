package plan

import (
	"cmp"
	"context"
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
	"hmz.local/core/internal/flow/decl"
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
	if p.Previous() != nil {
		if len(v.Files) == 0 {
			v.Files, err = given.readFiles(process, p.Previous().EnvFiles, p.Request.Workspace)
			faults = append(faults, err)
		}
		kept := slices.DeleteFunc(p.Previous().Variables, func(t scope.Typed) bool { return lacksRole(p.Flow, t.Role) })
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
	if p.Previous() != nil {
		p.Masker.LearnFrom(p.Previous().Secrets)
	}
	for _, dir := range p.Trees() {
		p.Masker.LearnProject(dir)
	}
}

// A Reach lists the variables that the processes of one scope get.
type Reach struct {
	Scope     string   `json:"scope"` // process, environment, agent or verifier
	Role      string   `json:"role,omitempty"`
	CLI       string   `json:"cli,omitempty"`
	Gateway   bool     `json:"gateway,omitempty"` // the CLI gets a throwaway token for its key
	Variables []Shown  `json:"variables"`
	Withheld  []string `json:"withheld"` // the shell's variables that they do not get
}

// A Shown is a variable that is safe to print.
type Shown struct {
	Name      string `json:"name"`
	Value     string `json:"value"`
	From      string `json:"from"`
	Secret    bool   `json:"secret"`
	Inherited bool   `json:"inherited"` // from the shell
}

// Reaches says what each scope of a request would get. It starts no agent, and
// the request needs no flow, task or agents.
func Reaches(ctx context.Context, request Request) ([]Reach, error) {
	p, in, err := load(ctx, request)
	if err != nil {
		return nil, err
	}
	roles := p.Flow.Roles
	if p.Request.Flow == "" {
		roles = namedRoles(p, in)
	}
	p.Flow.Roles = slices.Clone(roles)
	for i, role := range roles {
		_, filled := Choose(role, in.agents, in.preset.Agents)
		p.Flow.Roles[i].Optional = !filled
		if !filled {
			err = errors.Join(err, p.Vars.resolveRole(role.Name, p.Settings))
		}
	}
	if err := errors.Join(err, fillAgents(ctx, p, in)); err != nil {
		return nil, err
	}
	separateSecrets(p)
	all := []Reach{reachOf(p, "process", p.Vars.Scopes.Known()), reachOf(p, "environment", p.Vars.commands)}
	for _, role := range roles {
		all = append(all, reachesOfRole(p, role.Name)...)
	}
	return append(all, reachOf(p, "verifier", p.Vars.Scopes.Verifier.Over(p.Vars.commands))), nil
}

// namedRoles returns the roles for a request with no flow: those that the flags and the settings name, and "" for any other.
func namedRoles(p *Plan, in *inputs) (roles []decl.Role) {
	names := slices.AppendSeq([]string{""}, maps.Keys(p.Settings.Scopes.Roles))
	for _, a := range in.agents {
		names = append(names, a.Role)
	}
	for _, t := range p.Vars.typed {
		names = append(names, t.Role)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		roles = append(roles, decl.Role{Name: name})
	}
	return roles
}

// reachesOfRole returns a Reach for each CLI that the role's turns could go to.
func reachesOfRole(p *Plan, role string) (all []Reach) {
	for _, a := range p.Agents.each() {
		if a.Role == role {
			reach := reachOf(p, "agent", p.Vars.of(*a))
			reach.Role, reach.CLI, reach.Gateway = role, a.Adapter.Name, a.Gated()
			all = append(all, reach)
		}
	}
	if len(all) == 0 {
		all = []Reach{reachOf(p, "agent", p.Vars.roles[role].Over(p.Vars.Scopes.Environment.Over(p.Vars.Scopes.Inherited.Passed)))}
		all[0].Role = role
	}
	return all
}

// of returns the variables of an agent's CLI, each with where it comes from.
func (v Vars) of(a launch.Agent) scope.Set {
	set := scope.Set{}
	wider := v.Scopes.Environment.Over(v.Scopes.Known())
	for name, value := range settings.Environ(a.Account.Vars) {
		from := wider[name].From
		if given, isGiven := v.roles[a.Role][name]; isGiven {
			from = given.From
		} else if slices.Contains(a.Account.Variables, name) {
			from = "the account " + a.Adapter.Name + "@" + cmp.Or(a.Provider(), "local")
		} else if wider[name].Value != value {
			from = scope.FromShell
		}
		set[name] = scope.Variable{Value: value, From: from}
	}
	return set
}

func reachOf(p *Plan, name string, set scope.Set) Reach {
	reach := Reach{Scope: name, Variables: []Shown{}, Withheld: []string{}}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		v := set[name]
		shown := Shown{Name: name, Value: p.Masker.Text(v.Value), From: v.From, Inherited: v.From == scope.FromShell}
		if shown.Value != v.Value || p.Vars.Scopes.Hides(name, v.Value) {
			shown.Secret = true
			shown.Value = "****" + secret.Fingerprint(v.Value)
		}
		reach.Variables = append(reach.Variables, shown)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Vars.Scopes.Shell)) {
		_, isSecret := p.Vars.Scopes.Inherited.Withheld[name]
		v, kept := set[name]
		if !kept || isSecret && v.From == scope.FromShell && v != p.Vars.Scopes.Shell[name] {
			reach.Withheld = append(reach.Withheld, name)
		}
	}
	return reach
}
