package account

import (
	"os"
	"strings"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
)

// Known returns every stored secret's value, and as NAME=value the variables of every account.
func Known() (secrets, variables []string, err error) {
	stored, err := secret.List()
	if err != nil {
		return nil, nil, err
	}
	user, err := settings.Load()
	if err != nil {
		return nil, nil, err
	}
	for _, entry := range stored {
		if value, err := secret.Get(entry.Name); err == nil {
			secrets = append(secrets, value)
		}
	}
	for cli, names := range Names(user) {
		for _, name := range names {
			a, _ := Find(cli, name, user) // one that cannot be read has no variables
			for variable, value := range a.Env {
				variables = append(variables, variable+"="+strings.TrimSpace(value))
			}
		}
	}
	return secrets, variables, nil
}

// Masker masks what [Known] finds, and this process's own secrets.
func Masker() (secret.Masker, error) {
	secrets, variables, err := Known()
	return secret.FromEnviron(append(os.Environ(), variables...), nil).With(secrets...), err
}
