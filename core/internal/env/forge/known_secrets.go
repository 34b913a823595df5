package forge

import (
	"context"
	"os"
	"strings"
	"unicode"

	"hmz.local/core/internal/config/secret"
)

type secretsKey struct{}

// WithSecrets returns a context under which nothing that masker knows goes to the server, in a commit or in text.
// The token, the stored secrets, those in the user's variables and those in the project's .env files never do.
func WithSecrets(ctx context.Context, masker secret.Masker) context.Context {
	all := masker.With()
	if earlier, ok := ctx.Value(secretsKey{}).(secret.Masker); ok {
		all.LearnFrom(earlier)
	}
	return context.WithValue(ctx, secretsKey{}, all)
}

func (f *Forge) knownSecrets(ctx context.Context) secret.Masker {
	known := secret.FromEnviron(os.Environ(), f.TokenVariables)
	known.Learn(f.Token)
	known.LearnProject(f.Dir)
	stored, _ := secret.List() // what hmz cannot read, it has given to no agent
	for _, entry := range stored {
		value, _ := secret.Get(entry.Name)
		known.Learn(value)
	}
	if given, ok := ctx.Value(secretsKey{}).(secret.Masker); ok {
		known.LearnFrom(given)
	}
	return known
}

// maskText masks the known secrets, and each word that is shaped like a vendor's key or a URL with a password.
func maskText(known secret.Masker, text string) string {
	var masked strings.Builder
	for rest := known.Text(text); rest != ""; {
		end := strings.IndexFunc(rest, unicode.IsSpace) + 1
		if end == 0 {
			end = len(rest)
		}
		masked.WriteString(secret.HideKeys(rest[:end])) // by words, or "bearer authentication" would count as a key
		rest = rest[end:]
	}
	return masked.String()
}
