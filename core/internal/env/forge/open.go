package forge

import (
	"context"
	"errors"

	"hmz.local/core/internal/config/settings"
)

// A Forge is the server of one local repository.
type Forge struct {
	Client
	Kind   string // github, gitea or gitlab
	Dir    string // a folder of the local repository
	Remote string // the remote's name, such as origin
	// GitURL is where git pushes and fetches. It has no password in it.
	GitURL string
	// Token is for the server alone. Give it to the run's masker.
	Token string
	// TokenVariables names every variable in which the user may have a token for a forge.
	TokenVariables []string
}

// Open finds the server and the token for the repository that dir lies in, without asking the server.
// environ is the user's own variables.
func Open(ctx context.Context, dir string, user *settings.Settings, environ []string) (*Forge, error) {
	return nil, errors.ErrUnsupported
}
