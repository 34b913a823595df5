package scope

import (
	"errors"
	"strconv"

	"hmz.local/core/internal/config/settings"
)

// Scopes are a run's variables.
type Scopes struct {
	*Process
	Environment, Verifier Set
	Inherited             Inheritance // of the shell's

	typed []Typed
	user  settings.Scopes
}

// New resolves the scopes that are the same for every role.
func New(process *Process, user settings.Scopes, typed []Typed) (*Scopes, error) {
	s := &Scopes{Process: process, typed: typed, user: user, Inherited: Inherit(process.Shell, nil)}
	var envErr, verifierErr error
	s.Environment, envErr = s.Resolve(user.Env, layerOf(typed, VarFlag, ""))
	s.Verifier, verifierErr = s.Resolve(user.Verifier, layerOf(typed, VerifierFlag, ""))
	return s, errors.Join(envErr, verifierErr)
}

// On resolves the environment scope of a runtime with variables of its own.
func (s *Scopes) On(runtime settings.Variables) (Set, error) {
	return s.Resolve(s.user.Env, runtime, layerOf(s.typed, VarFlag, ""))
}

// Agent resolves what a role alone is given.
func (s *Scopes) Agent(role string) (Set, error) {
	all, own := s.user.Agent, s.user.Roles[role]
	set, err := s.Resolve(all.Git, all.Env, own.Git, own.Env, layerOf(s.typed, AgentFlag, ""), layerOf(s.typed, AgentFlag, role))
	if token := set[settings.GitToken]; token.Value != "" && all.Git[settings.GitToken].Where()+own.Git[settings.GitToken].Where() != "" {
		s.lendToGit(set, token.From)
	}
	return set, err
}

// lendToGit has git sign in to GitHub with the role's token, in place of the
// user's own helpers. The token stays in its variable.
func (s *Scopes) lendToGit(set Set, from string) {
	const countName = "GIT_CONFIG_COUNT"
	count, _ := strconv.Atoi(set.Over(s.Environment.Over(s.Shell))[countName].Value) // none is 0
	for _, helper := range []string{"", `!f() { echo username=x-access-token; echo "password=$` + settings.GitToken + `"; }; f`} {
		set["GIT_CONFIG_KEY_"+strconv.Itoa(count)] = Variable{"credential.https://github.com.helper", from}
		set["GIT_CONFIG_VALUE_"+strconv.Itoa(count)] = Variable{helper, from}
		count++
	}
	set[countName] = Variable{strconv.Itoa(count), from}
}
