// Package scope decides which variables reach which process. docs/reference/variables.md
// has the table of scopes, and the rule by which the shell's secrets are withheld.
package scope

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/fsutil/textfile"
	"hmz.local/sdk/plugin"
)

const fileLimit = 1 << 20

// FromShell is the [Variable.From] of the variables that hmz was started with.
const FromShell = "the shell"

// A Variable is a value and where it came from.
type Variable struct{ Value, From string }

// A Set holds variables by name.
type Set map[string]Variable

// Over returns a new set with the variables of both. Those of s win.
func (s Set) Over(base Set) Set {
	both := Set{}
	maps.Copy(both, base)
	maps.Copy(both, s)
	return both
}

// Only returns the variables for whose names keep is true.
func (s Set) Only(keep func(name string) bool) Set {
	kept := maps.Clone(s)
	maps.DeleteFunc(kept, func(name string, _ Variable) bool { return !keep(name) })
	return kept
}

// Environ returns NAME=value entries, sorted.
func (s Set) Environ() []string {
	entries := make([]string, 0, len(s))
	for name, v := range s {
		entries = append(entries, name+"="+v.Value)
	}
	slices.Sort(entries)
	return entries
}

// A Process holds the variables that hmz itself was given, which ${VAR} can refer to.
type Process struct {
	Shell   Set
	Files   Set      // from --env-file; children do not inherit them
	Secrets []string // values that must never be shown
}

// NewProcess returns a process whose shell has these NAME=value entries.
func NewProcess(environ []string) *Process {
	p := &Process{Shell: Set{}, Files: Set{}}
	for name, value := range settings.Environ(environ) {
		p.Shell[name] = Variable{value, FromShell}
	}
	return p
}

// Known returns all that ${VAR} can read.
func (p *Process) Known() Set { return p.Files.Over(p.Shell) }

// Read adds the variables of a .env file. They override the shell's and those of earlier files.
func (p *Process) Read(path string) error {
	text, err := textfile.Read(path, fileLimit)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("--env-file: there is no %s; give the path of a file of NAME=VALUE lines", path)
	}
	if err != nil {
		return fmt.Errorf("--env-file: %w", err)
	}
	lines, err := ParseDotenv(strings.ReplaceAll(string(text), "\r", "\n"))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	known := settings.Environ(p.Known().Environ())
	for _, line := range lines {
		from := fmt.Sprintf("%s:%d", path, line.Number)
		if line.Literal {
			line.Value = strings.ReplaceAll(line.Value, "${", "$${")
		}
		value, err := settings.ParseValue(from+": "+line.Name, line.Value)
		if err != nil {
			return err
		}
		values, secrets, err := settings.Variables{line.Name: value}.ResolveIn(known)
		if text, set := values[line.Name]; set {
			known[line.Name] = text
			p.Files[line.Name] = Variable{text, from}
		}
		p.Secrets = append(p.Secrets, secrets...)
		if err != nil {
			return err
		}
	}
	return nil
}

// Own returns the variables from --env-file that configure hmz itself.
func (p *Process) Own() Set {
	return p.Files.Only(func(name string) bool {
		return strings.HasPrefix(name, "HUMANIZE_") || slices.Contains([]string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}, strings.ToUpper(name))
	})
}

// Resolve looks up layers of variables, of which later ones win. A value that is
// overridden is not looked up, so it cannot cause an error.
func (p *Process) Resolve(layers ...settings.Variables) (Set, error) {
	set := Set{}
	var faults []error
	for _, layer := range slices.Backward(layers) {
		if len(layer) == 0 {
			continue
		}
		open := maps.Clone(layer)
		maps.DeleteFunc(open, func(name string, _ settings.Value) bool { return set[name].From != "" })
		values, secrets, err := open.Resolve(p.Known().Environ())
		for name, value := range values {
			set[name] = Variable{value, open[name].Where()}
		}
		p.Secrets = append(p.Secrets, secrets...)
		faults = append(faults, err)
	}
	return set, errors.Join(faults...)
}

// Hides reports whether a variable's whole value must not be shown.
func (p *Process) Hides(name, value string) bool {
	return secret.Suspect(name, value) || secret.Holds(name, value) || value != "" && slices.Contains(p.Secrets, value)
}

// Scopes are a run's variables.
type Scopes struct {
	*Process
	Environment, Verifier Set
	Inherited             Inheritance // what children get of the shell's variables

	typed []Typed
	user  settings.Scopes
}

// New resolves the scopes that are the same for every role.
func New(process *Process, user settings.Scopes, typed []Typed) (*Scopes, error) {
	s := &Scopes{Process: process, typed: typed, user: user, Inherited: Inherit(process.Shell, nil)}
	s.Inherited.withhold(user.ForgeTokens)
	s.Inherited.withhold(user.PhoneSecrets)
	var envErr, verifierErr error
	s.Environment, envErr = s.Resolve(user.Env, layerOf(typed, VarFlag, ""))
	s.Verifier, verifierErr = s.Resolve(user.Verifier, layerOf(typed, VerifierFlag, ""))
	return s, errors.Join(envErr, verifierErr)
}

// On resolves the environment scope for a runtime, given that runtime's own variables.
func (s *Scopes) On(runtime settings.Variables) (Set, error) {
	return s.Resolve(s.user.Env, runtime, layerOf(s.typed, VarFlag, ""))
}

// Agent resolves the variables that only the agents of one role get.
func (s *Scopes) Agent(role string) (Set, error) {
	all, own := s.user.Agent, s.user.Roles[role]
	set, err := s.Resolve(all.Git, all.Env, own.Git, own.Env, layerOf(s.typed, AgentFlag, ""), layerOf(s.typed, AgentFlag, role))
	token := set[settings.GitToken]
	_, forAll := all.Git[settings.GitToken]
	_, forRole := own.Git[settings.GitToken]
	if token.Value != "" && (forAll || forRole) {
		s.lendToGit(set, token.From)
	}
	return set, err
}

// lendToGit adds settings that make git sign in to GitHub with the role's token, and not
// with the user's credential helpers. They refer to the token's variable, not its value.
func (s *Scopes) lendToGit(set Set, from string) {
	const countName = "GIT_CONFIG_COUNT"
	count, _ := strconv.Atoi(set.Over(s.Environment.Over(s.Shell))[countName].Value) // an unset count is 0
	for _, helper := range []string{"", `!f() { echo username=x-access-token; echo "password=$` + settings.GitToken + `"; }; f`} {
		set["GIT_CONFIG_KEY_"+strconv.Itoa(count)] = Variable{"credential.https://github.com.helper", from}
		set["GIT_CONFIG_VALUE_"+strconv.Itoa(count)] = Variable{helper, from}
		count++
	}
	set[countName] = Variable{strconv.Itoa(count), from}
}

// The flags that set a variable.
const (
	VarFlag      = "--var"
	AgentFlag    = "--agent-env"
	VerifierFlag = "--verifier-env"
)

// A Typed is one variable that was typed on the command line. Its JSON is stored with
// the run, so it holds references to other variables but never a literal value.
type Typed struct {
	Flag string `json:"flag"`
	Role string `json:"role,omitempty"`
	Name string `json:"name"`
	// Reference is the value, if it is made of ${VAR} alone.
	Reference string `json:"reference,omitempty"`

	value settings.Value
}

// ParseFlag reads [role:]NAME=value items. A bare NAME is NAME=${NAME}.
func ParseFlag(flag string, items []string) (all []Typed, err error) {
	for i, item := range items {
		name, text, given := strings.Cut(item, "=")
		t := Typed{Flag: flag, Name: strings.TrimSpace(name)}
		if role, rest, scoped := strings.Cut(t.Name, ":"); scoped && flag == AgentFlag && plugin.ValidVariable(role) {
			t.Role, t.Name = role, rest
		}
		if !plugin.ValidVariable(t.Name) { // it may be a key, so the error does not repeat it
			err = errors.Join(err, fmt.Errorf("%s number %d is not NAME=value, with letters, digits and _ in the name", flag, i+1))
			continue
		}
		if !given {
			text = "${" + t.Name + "}"
		}
		err = errors.Join(err, t.read(text))
		all = append(all, t)
	}
	return all, err
}

func (t *Typed) read(text string) (err error) {
	t.value, err = settings.ParseValue(t.String(), text)
	if t.Spelt() == "" {
		t.Reference = text
	}
	return err
}

// Spelt returns the value's literal text, without its references.
func (t Typed) Spelt() string { return t.value.Spelt() }

// String gives the flag without its value.
func (t Typed) String() string { return t.Flag + " " + strings.TrimPrefix(t.Role+":", ":") + t.Name }

// Recall adds the variables of an earlier run that have not been typed again.
func Recall(earlier, typed []Typed) (all []Typed, err error) {
	for _, t := range earlier {
		switch {
		case slices.ContainsFunc(typed, func(now Typed) bool { return now.String() == t.String() }):
		case t.Reference == "":
			err = errors.Join(err, fmt.Errorf("the values of variables are not stored; give %s= again", t))
		default:
			err = errors.Join(err, t.read(t.Reference))
			all = append(all, t)
		}
	}
	return append(all, typed...), err
}

// layerOf returns the variables that one flag gave to a role. The role "" means all roles.
func layerOf(typed []Typed, flag, role string) settings.Variables {
	layer := settings.Variables{}
	for _, t := range typed {
		if t.Flag == flag && t.Role == role {
			layer[t.Name] = t.value
		}
	}
	return layer
}
