package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/config/secret"
	"hmz.local/sdk/plugin"
)

// answer asks for the values that the way needs and the options did not give, and sets them in the account.
// It returns the one value, if any, that goes to the sign-in command's stdin and is not stored.
func (a *app) answer(m plugin.Manifest, way plugin.Way, made *account.Account) (piped string, err error) {
	if way.Name == account.FreeWay && made.Recipe == "" {
		return "", a.readVariables(made)
	}
	open := slices.DeleteFunc(slices.Clone(way.Asks), func(ask plugin.Ask) bool { return made.Env[ask.Variable] != "" })
	next := a.answerer(open)
	for _, ask := range open {
		given, err := next(ask)
		if err != nil {
			return "", err
		}
		switch given = cmp.Or(given, ask.Default); {
		case given == "" && !ask.Optional:
			return "", fmt.Errorf("the way %s needs %s (%s); %s", cmp.Or(made.Recipe, way.Name), ask.Variable, ask.Prompt, howToGive(m, ask))
		case ask.Variable == way.Stdin:
			piped = given
		case given != "" && ask.Variable == m.Endpoint:
			made.SetServer(m, given)
		case given != "":
			made.Set(ask.Variable, given)
		}
	}
	return piped, nil
}

func howToGive(m plugin.Manifest, ask plugin.Ask) string {
	switch {
	case ask.Secret:
		return "pipe it in, or type it at the prompt"
	case ask.Variable == m.Endpoint:
		return "give it with --url"
	}
	return "give it with --set " + ask.Variable + "=VALUE"
}

// answerer prompts on a terminal. A pipe answers only the secrets, a line each.
func (a *app) answerer(asks []plugin.Ask) func(plugin.Ask) (string, error) {
	if isTerminal(a.In) {
		return func(ask plugin.Ask) (string, error) {
			question := ask.Prompt
			if ask.Default != "" || ask.Optional {
				question += " [" + cmp.Or(ask.Default, "none") + "]"
			}
			if ask.Secret {
				return a.readSecret(question)
			}
			return a.prompt(question, false)
		}
	}
	secrets := len(slices.DeleteFunc(slices.Clone(asks), func(ask plugin.Ask) bool { return !ask.Secret }))
	var lines []string
	return func(ask plugin.Ask) (line string, err error) {
		if !ask.Secret {
			return "", nil
		}
		if lines == nil {
			text, err := a.readSecret("")
			if lines = append([]string{}, strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })...); err != nil {
				return "", err
			}
			if len(lines) > secrets {
				return "", fmt.Errorf("stdin has %d lines, where %d is needed; pipe in the key alone", len(lines), secrets)
			}
		}
		if len(lines) > 0 {
			line, lines = secret.Clean(lines[0]), lines[1:]
		}
		return line, nil
	}
}

// readVariables reads NAME=VALUE lines, as a .env file has them.
func (a *app) readVariables(made *account.Account) error {
	for {
		text, err := a.readSecret("NAME=VALUE, or nothing to finish")
		if err != nil {
			return err
		}
		lines, err := scope.ParseDotenv(text)
		if err != nil {
			return err
		}
		for _, line := range lines {
			made.Set(line.Name, line.Value)
		}
		if text == "" || !isTerminal(a.In) {
			return nil
		}
	}
}
