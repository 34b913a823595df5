package forge

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin/failure"
)

// A convention is a set of variables in which a forge's own tools look for a token. A variable does
// not say which server it is for, so isFor works that out.
type convention struct {
	kind      string
	variables []string
	hostFrom  []string // variables that name the server
	public    string   // the server that it is for if nothing names another
	forOwn    bool     // it may be for a server in the settings
}

var conventions = []convention{
	{kind: GitHub, variables: []string{"GH_TOKEN", "GITHUB_TOKEN"}, hostFrom: []string{"GITHUB_SERVER_URL"}, public: "github.com"},
	{kind: GitHub, variables: []string{"GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"}, hostFrom: []string{"GH_HOST"}, forOwn: true},
	{kind: Gitea, variables: []string{"CODEBERG_TOKEN"}, public: "codeberg.org"},
	{kind: Gitea, variables: []string{"GITEA_TOKEN", "GITEA_SERVER_TOKEN"}, hostFrom: []string{"GITEA_SERVER_URL", "GITEA_INSTANCE_URL"}, public: "gitea.com", forOwn: true},
	{kind: Gitea, variables: []string{"FORGEJO_TOKEN"}, hostFrom: []string{"FORGEJO_SERVER_URL"}, public: "codeberg.org", forOwn: true},
	{kind: GitLab, variables: []string{"GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN"}, hostFrom: []string{"GITLAB_HOST", "GITLAB_URI", "CI_SERVER_URL"}, public: "gitlab.com", forOwn: true},
}

func usualVariables() (names []string) {
	for _, c := range conventions {
		names = append(names, c.variables...)
	}
	return names
}

// isFor reports whether the variables are meant for a server. They are for one server only: the one
// that a variable names, else the only one in the settings that has no token, else the public one.
func (c convention) isFor(at location, own map[string]settings.Forge, shell map[string]string) bool {
	if c.kind != at.kind() || c.public == "" && at.host() == "github.com" {
		return false
	}
	for _, name := range c.hostFrom {
		if shell[name] != "" {
			return hostIn(shell[name]) == at.host()
		}
	}
	var servers []string
	for key, entry := range own {
		server := hostIn(key)
		if entry.URL != "" {
			server = hostIn(entry.URL)
		}
		if key == at.key {
			server = at.host()
		}
		if c.forOwn && kindOf(entry) == c.kind && entry.Token == nil && server != "github.com" {
			servers = append(servers, server)
		}
	}
	if len(servers) == 0 {
		return at.host() == c.public
	}
	return !slices.ContainsFunc(servers, func(server string) bool { return server != at.host() })
}

// hostIn returns the host of a web address, which may lack its scheme.
func hostIn(address string) string {
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return hostOf(parsed.Scheme, parsed.Host)
}

// findToken returns the token for a server, and where it came from in words for a message.
func findToken(ctx context.Context, tools userTools, at location, own map[string]settings.Forge) (token, from string, err error) {
	token, from, err = lookUpToken(ctx, tools, at, own)
	if err != nil {
		return "", "", failure.New(failure.Refused, "%v", err)
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", "", failure.New(failure.Refused, "the token from %s has a space or a character that no token has; copy it again", from)
	}
	return token, from, nil
}

func lookUpToken(ctx context.Context, tools userTools, at location, own map[string]settings.Forge) (token, from string, err error) {
	if at.entry.Token != nil {
		token, err = at.entry.ResolveToken(tools.shell)
		return token, at.entry.Token.Where(), err
	}
	var ways, passedOver []string
	for _, c := range conventions {
		isMeant := c.isFor(at, own, tools.shell)
		for _, name := range c.variables {
			token := secret.Clean(tools.shell[name])
			if token != "" && isMeant {
				return token, name, nil
			}
			if token != "" && c.kind == at.kind() {
				passedOver = append(passedOver, name)
			}
		}
		if isMeant && ways == nil {
			ways = append(ways, "set "+c.variables[0])
		}
	}
	if at.kind() == GitHub {
		if token, err := tools.output(ctx, "gh", "auth", "token", "--hostname", at.host()); err == nil && token != "" {
			return token, "`gh auth token`", nil
		}
		ways = append(ways, "run `gh auth login --hostname "+at.host()+"`")
	}
	ways = append(ways, fmt.Sprintf("store one with `hmz secret set forge` and put `forges: {%q: {kind: %s, token: {secret: forge}}}` in %s", at.key, at.entry.Kind, settings.Path()))
	why := ""
	if passedOver != nil {
		why = fmt.Sprintf(" (%s may be meant for another server)", strings.Join(passedOver, " and "))
	}
	return "", "", fmt.Errorf("there is no token for %s%s; %s", at.host(), why, strings.Join(ways, ", or "))
}
