package history

import (
	"os"

	"hmz.local/core/internal/account"
	"hmz.local/core/internal/secret"
	"hmz.local/core/internal/settings"
)

// mask looks the secrets up each time, since one may have been stored a moment ago.
func mask(text string) (string, error) {
	stored, err := secret.List()
	if err != nil {
		return "", err
	}
	user, err := settings.Load()
	if err != nil {
		return "", err
	}
	var values []string
	for _, entry := range stored {
		if value, err := secret.Get(entry.Name); err == nil {
			values = append(values, value)
		}
	}
	environ := os.Environ()
	for cli, names := range account.Names(user) {
		for _, name := range names {
			a, _ := account.Find(cli, name, user) // one that cannot be read has no variables
			for variable, value := range a.Env {
				environ = append(environ, variable+"="+value)
			}
		}
	}
	return secret.HideKeys(secret.FromEnviron(environ, nil).With(values...).Text(text)), nil
}
