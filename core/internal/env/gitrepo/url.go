// Package gitrepo fetches strangers' git repositories, and runs nothing that is in them.
package gitrepo

import (
	"errors"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	"hmz.local/core/internal/config/paths"
)

const protocols = "https:http:ssh:git:file"

// A URL names a repository. It prints without its credentials.
type URL struct{ full, shown string }

// errURL does not repeat the text: if a URL cannot be parsed, a password in it cannot be found and masked.
var errURL = errors.New("the repository is not a git URL; write https://, http://, ssh://, git:// or file://, " +
	"or user@host:path, with no ? or #, and percent-encode any password")

// Parse reads a git URL, user@host:path, an absolute path, or GitHub's owner/repo.
func Parse(text string) (URL, error) {
	switch _, short := GitHubOwner(text); {
	case strings.ContainsFunc(text, unicode.IsControl) || strings.ContainsAny(text, "?#"):
		return URL{}, errURL
	case short:
		text = "https://github.com/" + text
	case strings.HasPrefix(text, "/"):
		return URL{text, text}, nil
	case !strings.Contains(text, "://"):
		login, file, _ := strings.Cut(text, ":")
		user, host, _ := strings.Cut(login, "@")
		if !paths.IsName(user) || !paths.IsName(host) || file == "" || strings.ContainsAny(file[:1], "-:") {
			return URL{}, errURL
		}
		return URL{text, text}, nil
	}
	scheme, rest, _ := strings.Cut(text, "://")
	parsed, err := url.Parse(text)
	if err != nil || !slices.Contains(strings.Split(protocols, ":"), scheme) || strings.Trim(parsed.Path, "/") == "" ||
		strings.HasPrefix(rest, "-") || strings.HasPrefix(parsed.Host, "-") || parsed.Host == "" && scheme != "file" {
		return URL{}, errURL
	}
	if parsed.User == nil {
		return URL{text, text}, nil
	}
	authority, _, _ := strings.Cut(rest, "/")
	at := strings.LastIndexByte(authority, '@')
	user := ""
	if name, _, _ := strings.Cut(authority[:at], ":"); scheme == "ssh" { // with other schemes the user's name may be a token
		user = name + "@"
	}
	return URL{text, scheme + "://" + user + rest[at+1:]}, nil
}

// GitHubOwner returns the owner, if text is owner/repo.
func GitHubOwner(text string) (string, bool) {
	owner, repo, _ := strings.Cut(text, "/")
	return owner, paths.IsName(owner) && !strings.Contains(owner, ".") && paths.IsName(repo)
}

func (u URL) String() string { return u.shown }

// Names returns the last two parts of the path, less ".git".
func (u URL) Names() (owner, repo string) {
	name := path.Clean(strings.ReplaceAll(u.shown, ":", "/"))
	name = strings.TrimSuffix(strings.TrimSuffix(name, ".git"), "/")
	return path.Base(path.Dir(name)), path.Base(name)
}

// scrub takes the credentials out of what git said.
func (u URL) scrub(text string) string {
	parsed, err := url.Parse(u.full)
	if u.full == u.shown || err != nil {
		return text
	}
	text = strings.ReplaceAll(text, u.full, u.shown)
	secrets := []string{parsed.User.String()}
	if password, _ := parsed.User.Password(); password != "" {
		secrets = append(secrets, password)
	}
	for _, secret := range append(secrets, parsed.User.Username()) {
		if secret != "" {
			text = strings.ReplaceAll(text, secret+"@", "")
		}
		if len(secret) >= 8 { // a shorter one could be any word
			text = strings.ReplaceAll(text, secret, "****")
		}
	}
	return text
}

// IsCommit reports whether text is 40 lower-case hex digits.
func IsCommit(text string) bool { return len(text) == 40 && isHex(text) }

func isHex(text string) bool { return strings.Trim(text, "0123456789abcdef") == "" }
