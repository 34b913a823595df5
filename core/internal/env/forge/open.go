package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/machine/fence/proxy"
	"hmz.local/core/internal/record/epic"
)

// The kinds of server. Forgejo counts as Gitea, whose API it has.
const (
	GitHub = "github"
	Gitea  = "gitea"
	GitLab = "gitlab"
)

// ErrNoForge marks the errors of a folder that has no remote on a server that hmz knows.
var ErrNoForge = errors.New("cannot tell which forge to use")

// A Forge is the server of one local repository.
type Forge struct {
	Client
	Kind   string // github, gitea or gitlab
	Dir    string // a folder of the local repository
	Remote string // the remote's name, such as origin
	// GitURL is where git pushes and fetches. It has no password in it. It is the remote's own address
	// if that is for ssh, and otherwise lies on the server that the token is meant for.
	GitURL string
	// Token is for the server alone. Give it to the run's masker.
	Token string
	// TokenVariables names every variable in which the user may have a token for a forge.
	TokenVariables []string
}

// Open finds the server and the token for the repository that dir lies in, without asking the server.
// environ is the user's own variables.
func Open(ctx context.Context, dir string, user *settings.Settings, environ []string) (*Forge, error) {
	return OpenRemote(ctx, dir, nil, user, environ)
}

// OpenRemote is [Open] for the remote that a run has recorded, whatever is checked out now. It refuses
// one that has come to name another repository. If remote is nil, it chooses as Open does.
func OpenRemote(ctx context.Context, dir string, remote *epic.Remote, user *settings.Settings, environ []string) (*Forge, error) {
	user = cmp.Or(user, &settings.Settings{})
	tools := newUserTools(dir, environ)
	name, address, err := findRemote(ctx, tools, dir, remote)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoForge, err)
	}
	at, err := locate(address, user.Forges)
	if err != nil {
		return nil, fmt.Errorf("the remote %.80q: %w", name, err)
	}
	token, from, err := findToken(ctx, tools, at, user.Forges)
	if err != nil {
		return nil, err
	}
	path, err := findProgram(tools)
	if err != nil {
		return nil, err
	}
	server := Server{
		Kind: at.kind(), URL: at.web.String(), Repository: at.repository, Token: token, TokenFrom: from,
		Network: proxy.NetworkOf(tools.getenv, "GIT_SSL_CAINFO"),
	}
	return &Forge{
		Client: newProgram(path, server, tools), Kind: server.Kind, Dir: dir, Remote: name, GitURL: at.gitURL,
		Token: token, TokenVariables: TokenVariables(user),
	}, nil
}
