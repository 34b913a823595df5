package forge

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/record/epic"
)

// A remoteAddress is a git remote's URL, taken apart. It holds no password.
type remoteAddress struct {
	scheme string // https, http, git or ssh
	host   string // in lower case, with any port that is not the scheme's own
	path   string // with no slash at either end, and no .git
	sshURL string // as git takes it, if the scheme is ssh
}

var defaultPorts = map[string]string{"https": "443", "http": "80", "ssh": "22", "git": "9418"}

// errAddress does not repeat the address, which may hold a password.
var errAddress = errors.New("its address is not that of a repository on a server, such as https://HOST/OWNER/NAME or git@HOST:OWNER/NAME; " +
	"mend it with `git remote set-url`")

// repository names the repository in the same way for ssh and for https.
func (a remoteAddress) repository() string {
	if a.path == "" {
		return ""
	}
	return withoutPort(a.host) + "/" + a.path
}

// errNoRemotes is for a repository that has no remote at all.
var errNoRemotes = errors.New("the repository has no remote; add one with `git remote add origin URL`")

// CurrentRemote returns the remote that [Open] would use now, for a run to record. It is nil if dir has none.
func CurrentRemote(ctx context.Context, dir string, environ []string) *epic.Remote {
	if _, err := os.Lstat(filepath.Join(projectOf(dir), ".git")); err != nil {
		return nil
	}
	name, address, _ := findRemote(ctx, newUserTools(dir, environ), dir, nil) // a fault matters only once the forge is opened
	if name == "" {
		return nil
	}
	return &epic.Remote{Name: name, Repository: address.repository()}
}

// findRemote returns the recorded remote. Without one it returns the remote that the checked-out branch
// follows, else origin. The name is set with an error too, once it has been chosen.
func findRemote(ctx context.Context, tools userTools, dir string, recorded *epic.Remote) (name string, address remoteAddress, err error) {
	ask := func(args ...string) (string, error) {
		return tools.output(ctx, "git", append([]string{"-C", projectOf(dir)}, args...)...)
	}
	listed, err := ask("remote")
	if err != nil {
		return "", address, fmt.Errorf("%w; run this in a clone of the repository", err)
	}
	if listed == "" && recorded == nil {
		return "", address, errNoRemotes
	}
	remotes := strings.Split(listed, "\n")
	if recorded != nil {
		name = recorded.Name
	} else {
		// A detached HEAD has no branch, and a branch need have no upstream.
		branch, _ := ask("symbolic-ref", "--quiet", "HEAD")
		name, _ = ask("config", "--get", "branch."+strings.TrimPrefix(branch, "refs/heads/")+".remote")
		if !slices.Contains(remotes, name) {
			name = "origin"
		}
	}
	switch {
	case slices.Contains(remotes, name):
	case recorded != nil:
		return name, address, fmt.Errorf("the run keeps to the remote %.80q, which the repository lacks; add it with `git remote add`", name)
	default:
		return name, address, errors.New("the branch has no upstream, and there is no remote named origin; add one with `git remote add origin URL`")
	}
	text, err := ask("remote", "get-url", "--", name) // this applies url.<base>.insteadOf
	if err == nil {
		address, err = parseRemote(text)
	}
	if err != nil {
		return name, address, fmt.Errorf("the remote %.80q: %w", name, err)
	}
	if recorded != nil && recorded.Repository != "" && !strings.EqualFold(recorded.Repository, address.repository()) {
		return name, address, fmt.Errorf("the remote %.80q was %.200q when the run began, and is %.200q now; "+
			"put it back with `git remote set-url`, or push the work yourself", name, recorded.Repository, address.repository())
	}
	return name, address, nil
}

// parseRemote reads a URL, or the short form [user@]host:path that git has for ssh.
func parseRemote(text string) (remoteAddress, error) {
	long := text
	isShort := !strings.Contains(text, "://")
	if isShort {
		// The colons of an IPv6 address lie within brackets.
		start := strings.IndexByte(text, ']') + 1
		colon := strings.IndexByte(text[start:], ':')
		if colon < 0 || strings.Contains(text[:start+colon], "/") {
			return remoteAddress{}, errAddress
		}
		long = "ssh://" + text[:start+colon] + "/" + text[start+colon+1:]
	}
	parsed, err := url.Parse(long)
	if err != nil || strings.ContainsAny(text, "?#") {
		return remoteAddress{}, errAddress
	}
	address := remoteAddress{scheme: parsed.Scheme, path: strings.TrimSuffix(strings.Trim(parsed.Path, "/"), ".git")}
	if address.scheme == "git+ssh" || address.scheme == "ssh+git" {
		address.scheme = "ssh"
	}
	address.host = hostOf(address.scheme, parsed.Host)
	user := parsed.User.Username()
	switch {
	case defaultPorts[address.scheme] == "", !isPlainWord(parsed.Hostname(), ":"), !isRepositoryPath(address.path):
		return remoteAddress{}, errAddress
	case address.scheme != "ssh":
		return address, nil
	case parsed.User != nil && !isPlainWord(user, "@"):
		return remoteAddress{}, errAddress
	case isShort:
		address.sshURL = text
		return address, nil
	}
	if parsed.User != nil {
		parsed.User = url.User(user)
	}
	parsed.Scheme = "ssh"
	address.sshURL = parsed.String()
	return address, nil
}

// hostOf puts HOST[:PORT] into the one form in which hosts are compared.
func hostOf(scheme, host string) string {
	return strings.TrimSuffix(strings.ToLower(host), ":"+defaultPorts[scheme])
}

// withoutPort returns the name or the address in HOST[:PORT].
func withoutPort(host string) string {
	return strings.TrimSuffix(host, ":"+(&url.URL{Host: host}).Port())
}

// isPlainWord reports whether text has only letters, digits, ._- and the characters in more, and could not be taken for an option.
func isPlainWord(text, more string) bool {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return text != "" && text[0] != '-' && strings.Trim(text, plain+more) == ""
}

// isRepositoryPath reports whether a path has an owner and a name, and means the same inside any URL.
func isRepositoryPath(path string) bool {
	parts := strings.Split(path, "/")
	isOdd := func(part string) bool { return !isPlainWord("_"+part, "+") || strings.Trim(part, ".") == "" }
	return len(parts) >= 2 && !slices.ContainsFunc(parts, isOdd)
}
