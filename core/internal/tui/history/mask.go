package history

import (
	"hmz.local/core/internal/account"
	"hmz.local/core/internal/secret"
)

// mask looks the secrets up each time, since one may have been stored a moment ago.
func mask(text string) (string, error) {
	masker, err := account.Masker()
	if err != nil {
		return "", err
	}
	return secret.HideKeys(masker.Text(text)), nil
}
