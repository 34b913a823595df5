package forge

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"hmz.local/core/internal/config/settings"
)

const forgejo = "forgejo"

// publicForges need no entry in the settings.
var publicForges = map[string]settings.Forge{
	"github.com":        {Kind: GitHub, URL: "https://github.com"},
	"www.github.com":    {Kind: GitHub, URL: "https://github.com"},
	"ssh.github.com":    {Kind: GitHub, URL: "https://github.com"},
	"gitlab.com":        {Kind: GitLab, URL: "https://gitlab.com"},
	"altssh.gitlab.com": {Kind: GitLab, URL: "https://gitlab.com"},
	"codeberg.org":      {Kind: forgejo, URL: "https://codeberg.org"},
	"gitea.com":         {Kind: Gitea, URL: "https://gitea.com"},
}

// A location says on which server a remote lies, and where on it.
type location struct {
	key        string // under which the settings have the server, or could have it
	entry      settings.Forge
	web        *url.URL
	repository string // as owner/name
	gitURL     string
}

func (l location) kind() string { return kindOf(l.entry) }

func (l location) host() string { return hostOf(l.web.Scheme, l.web.Host) }

func kindOf(entry settings.Forge) string {
	if entry.Kind == forgejo {
		return Gitea
	}
	return entry.Kind
}

// locate finds a remote's server among the user's and the public ones.
func locate(remote remoteAddress, own map[string]settings.Forge) (location, error) {
	key, entry, found := entryFor(remote, own)
	if !found {
		key, entry, found = entryFor(remote, publicForges)
	}
	if !found {
		return location{}, fmt.Errorf("%w: %s is not known; add `forges: {%q: {kind: KIND}}` to %s, where KIND is github, gitea, forgejo or gitlab",
			ErrNoForge, remote.host, remote.host, settings.Path())
	}
	web, err := url.Parse(cmp.Or(entry.URL, publicForges[key].URL, impliedURL(remote, key)))
	if err != nil || !settings.GuardsToken(web) {
		return location{}, fmt.Errorf("it uses plain http, over which no token is sent; give the server's https address as forges.%s.url in %s", key, settings.Path())
	}
	at := location{key: key, entry: entry, web: web, repository: remote.path}
	if remote.scheme != "ssh" {
		// A server may lie under a path, which its addresses for ssh do not have.
		at.repository = strings.TrimPrefix(strings.TrimPrefix("/"+remote.path, web.Path+"/"), "/")
	}
	if slashes := strings.Count(at.repository, "/"); slashes == 0 || slashes > 1 && at.kind() != GitLab {
		return location{}, errors.New("its path is not OWNER/NAME; if the server lies under a path, give its whole web address as forges." + key + ".url")
	}
	at.gitURL = cmp.Or(remote.sshURL, web.String()+"/"+at.repository+".git")
	return at, nil
}

// entryFor matches a web address by its host and port. ssh has a port of its own, so there the name is enough.
func entryFor(remote remoteAddress, entries map[string]settings.Forge) (key string, entry settings.Forge, found bool) {
	keys := []string{remote.host, remote.host + ":" + defaultPorts[remote.scheme]}
	if remote.scheme == "ssh" {
		name := withoutPort(remote.host)
		var namesakes []string
		for other := range entries {
			if withoutPort(other) == name {
				namesakes = append(namesakes, other)
			}
		}
		keys = append(keys, name)
		if len(namesakes) == 1 {
			keys = append(keys, namesakes[0])
		}
	}
	for _, key := range keys {
		if entry, found := entries[key]; found {
			return key, entry, true
		}
	}
	return "", settings.Forge{}, false
}

// impliedURL returns the web address of a server for which the settings give none.
func impliedURL(remote remoteAddress, key string) string {
	switch {
	case remote.scheme == "http":
		return "http://" + remote.host
	case remote.scheme != "https" && hostOf(remote.scheme, key) == remote.host:
		return "https://" + withoutPort(key) // the key's port is not for the web
	}
	return "https://" + key
}
