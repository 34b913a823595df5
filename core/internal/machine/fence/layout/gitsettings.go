package layout

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/facts"
	"hmz.local/core/internal/machine/fence/gitconfig"
	"hmz.local/core/internal/machine/fence/strip"
)

// maxIncludes is how deep git follows includes.
const maxIncludes = 10

// A gitRewriter makes copies of the user's global git settings without what is secret or cannot work in the fence. It
// leaves a repository's own settings alone, so that a test can sign with a key that it makes.
type gitRewriter struct {
	*planner
	withCredentials []string // the files in which it has found credentials
}

// rewriteGitSettings gives git the rewritten settings: mounted over the originals if possible, and
// otherwise through variables.
func (p *planner) rewriteGitSettings() {
	g := &gitRewriter{planner: p}
	for _, entry := range []string{"config/git/ignore", "config/git/attributes"} {
		p.show(Places{}.locate(entry, p.Workdir), gitShownWhy)
	}
	globals := []string{Places{}.locate("config/git/config", p.Workdir), absolute("~/.gitconfig", "/")}
	system := cmp.Or(os.Getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig")
	g.replace("GIT_CONFIG_SYSTEM", g.rewriteAll(system))

	usual := g.rewriteAll(globals...)
	if named := os.Getenv("GIT_CONFIG_GLOBAL"); named != "" {
		g.replace("GIT_CONFIG_GLOBAL", g.rewriteAll(named))
	} else {
		g.replace("GIT_CONFIG_GLOBAL", usual)
	}
	if usual != "" {
		g.wrapGit(usual)
	}
	g.rewriteIncludes()
	g.hideOriginals()
}

// rewriteIncludes rewrites the files that the policy itself makes git include, as it does in a copy.
func (g *gitRewriter) rewriteIncludes() {
	for i, given := range g.Policy.GitConfig {
		if !strings.HasPrefix(given.Key, "includeIf.") {
			continue
		}
		if text, changed := g.rewrite(given.Value, 1); changed {
			g.Policy.GitConfig[i].Value = g.keepFile("config", text)
		}
	}
}

func (g *gitRewriter) replace(variable, file string) {
	if file != "" {
		git := &g.Policy.GitFiles
		git.Variables = append(git.Variables, fence.Replacement{Name: variable, Old: os.Getenv(variable), New: file})
	}
}

// rewriteAll rewrites files that git reads one after another. It returns "" if the results can be mounted in
// place. Otherwise it joins them in one file, for a variable to name, and returns its path.
func (g *gitRewriter) rewriteAll(paths ...string) string {
	var all strings.Builder
	grafts := g.Policy.Grafts
	inPlace := true
	for _, path := range paths {
		path = absolute(path, g.Workdir)
		text, changed := g.rewrite(path, 0)
		all.WriteString(text)
		if !changed {
			continue
		}
		// In a repository of dotfiles, a mount over the file would look like an edit.
		real := g.real(path)
		inPlace = inPlace && fence.Probe().Namespaces && g.access(real) != fence.Hidden && !fence.WithinAny(real, g.trees) && !g.inOriginal(real)
		grafts = append(grafts, fence.Graft{From: g.keepFile("config", text), At: real})
	}
	if !inPlace {
		return g.keepFile("config", all.String())
	}
	g.Policy.Grafts = grafts
	return ""
}

// rewrite returns a file's text as the fence should have it, with absolute paths for its includes.
// changed says whether git would behave differently with it.
func (g *gitRewriter) rewrite(path string, depth int) (text string, changed bool) {
	real := g.real(path)
	if g.links[real].missing || depth > maxIncludes {
		return "", false
	}
	g.show(path, gitShownWhy)
	lines := g.readConfig(real)
	if rule := g.ruleFor(real); rule.Access == fence.Hidden {
		if !rule.Hardening { // git skips a top-level file that it cannot read, but fails on such an include
			return "", depth > 0
		}
		return gitconfig.Join(slices.DeleteFunc(lines, func(line gitconfig.Line) bool { return !isHarmless(line) })), true
	}
	var kept []gitconfig.Line
	for _, line := range lines {
		if holdsCredential(line) && !g.isNamed(real) && !g.inProject(real) {
			changed = true
			g.withCredentials = append(g.withCredentials, real)
			continue
		}
		if !g.untrusted(path) {
			g.showUsed(line)
		}
		if startsMonitor(line) || leadsToSSH(line) && !g.reachesSSH() || signs(line) && !g.reachesSigningKey() {
			changed = true
			continue
		}
		if line.IsInclude() {
			included := absolute(line.Value, filepath.Dir(path))
			if text, differs := g.rewrite(included, depth+1); differs {
				included = g.keepFile("config", text)
				changed = true
			}
			line = gitconfig.Line{Text: "path = " + gitconfig.Quote(included)}
		}
		kept = append(kept, line)
	}
	return gitconfig.Join(kept), changed
}

// isGranted reports whether the user has opened a key store to the fence.
func (g *gitRewriter) isGranted(path string) bool {
	if path == "" {
		return false
	}
	real := g.real(absolute(path, "/"))
	rule := g.ruleFor(real)
	return rule.Access != fence.Hidden && fence.Within(rule.Path, real)
}

func (g *gitRewriter) reachesSSH() bool {
	return g.isGranted("~/.ssh") || g.isGranted(os.Getenv("SSH_AUTH_SOCK"))
}

func (g *gitRewriter) reachesSigningKey() bool {
	ssh, gpg := g.reachesSSH(), g.isGranted(cmp.Or(os.Getenv("GNUPGHOME"), "~/.gnupg"))
	if ssh == gpg {
		return ssh
	}
	return ssh == g.signsWithSSH(absolute(cmp.Or(os.Getenv("GIT_CONFIG_GLOBAL"), "~/.gitconfig"), "/"), 0)
}

func (g *gitRewriter) signsWithSSH(path string, depth int) bool {
	if depth == 0 && g.signsWithSSH(Places{}.locate("config/git/config", g.Workdir), 1) {
		return true
	}
	return depth <= maxIncludes && slices.ContainsFunc(g.readConfig(path), func(line gitconfig.Line) bool {
		if line.IsInclude() {
			return g.signsWithSSH(absolute(line.Value, filepath.Dir(path)), depth+1)
		}
		return line.Name == "gpg.format" && line.Value == "ssh"
	})
}

// gitWrapper keeps GIT_CONFIG_GLOBAL right for a test suite that clears it, or that gives git another home.
// It takes its own folder off PATH first, in case the real git is a shim that searches PATH.
const gitWrapper = `#!/bin/sh
settings=%s home=%s git=%s
if [ "${GIT_CONFIG_GLOBAL-$settings}" = "$settings" ]; then
	unset GIT_CONFIG_GLOBAL
	if [ "$HOME" = "$home" ]; then export GIT_CONFIG_GLOBAL="$settings"; fi
fi
own=${0%%/*}:
case $PATH in *"$own"*) PATH=${PATH%%%%"$own"*}${PATH#*"$own"} ;; esac
exec "$git" "$@"
`

func (g *gitRewriter) wrapGit(settings string) {
	git := facts.Ask(g.disk, func() string {
		if path, err := exec.LookPath("git"); err == nil {
			return path
		}
		return ""
	})
	if git == "" {
		return
	}
	script := fmt.Sprintf(gitWrapper, shellescape.Quote(settings), shellescape.Quote(os.Getenv("HOME")), shellescape.Quote(git))
	g.Policy.GitFiles.Bin = filepath.Dir(g.keepFile("git", script))
}

// isOn reads a boolean. A key with no "=" is true.
func isOn(l gitconfig.Line) bool {
	if !strings.Contains(l.Text, "=") {
		return true
	}
	return !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(l.Value))
}

// signs reports whether a setting makes git use the user's signing keys unasked.
func signs(l gitconfig.Line) bool {
	names := []string{"commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "push.gpgsign", "merge.verifysignatures", "log.showsignature"}
	return slices.Contains(names, l.Name) && isOn(l)
}

// leadsToSSH reports whether a setting rewrites an HTTP address to one that needs the user's ssh keys.
func leadsToSSH(l gitconfig.Line) bool {
	host, _, hasColon := strings.Cut(l.Subsection, ":")
	isSSH := strings.HasPrefix(l.Subsection, "ssh://") || hasColon && !strings.Contains(host, "/") && !strings.Contains(l.Subsection, "://")
	return l.Name == "url.insteadof" && isSSH && (strings.HasPrefix(l.Value, "https://") || strings.HasPrefix(l.Value, "http://"))
}

// startsMonitor reports whether a setting turns on the file monitor, which is a daemon outside the fence.
func startsMonitor(l gitconfig.Line) bool { return l.Name == "core.fsmonitor" && isOn(l) }

// isHarmless reports whether a line may be shown even if its file lies in a key store.
func isHarmless(l gitconfig.Line) bool {
	return strings.HasPrefix(l.Text, "[") && !strings.ContainsAny(l.Text, `".`) ||
		slices.Contains([]string{"user.name", "user.email", "init.defaultbranch", "safe.directory"}, l.Name) && l.Subsection == ""
}

const gitShownWhy = "git's settings"

// pathSettings name a file or a folder that git reads.
var pathSettings = []string{
	"core.excludesfile", "core.attributesfile", "core.hookspath", "init.templatedir", "commit.template", "http.sslcainfo", "http.sslcapath",
	"blame.ignorerevsfile", "mailmap.file", "diff.orderfile",
}

// showUsed shows what one of the user's git settings has git read or run, and hides where it has git keep credentials.
func (g *gitRewriter) showUsed(line gitconfig.Line) {
	isPath := func(word string) bool { return filepath.IsAbs(word) || strings.HasPrefix(word, "~/") }
	switch {
	case slices.Contains(pathSettings, line.Name) && isPath(line.Value):
		g.show(absolute(line.Value, "/"), gitShownWhy)
	case line.Name == "credential.helper":
		words := line.CommandWords()
		for i, word := range words {
			option, path, isJoined := strings.Cut(word, "=")
			if !isJoined && i+1 < len(words) {
				path = words[i+1]
			}
			if path = strings.Trim(path, `"'`); (option == "--file" || option == "--socket") && isPath(path) {
				g.hide(absolute(path, "/"), "a key store, by git's credential.helper")
			}
		}
	default:
		for _, word := range line.CommandWords() {
			if isPath(word) && (g.isProgram(absolute(word, "/")) || isScript(word)) {
				g.show(absolute(word, "/"), gitShownWhy)
			}
		}
	}
}

// holdsCredential reports whether a line holds a credential, even in a section's header or in a comment.
func holdsCredential(l gitconfig.Line) bool {
	_, key, _ := strings.Cut(l.Name, ".")
	switch {
	case secret.HasPassword(l.Subsection), secret.HasPassword(l.Text), key == "extraheader", key == "smtppass":
		return true
	case l.Name == "":
		return !strings.HasPrefix(l.Text, "[") && !strip.IsClean(l.Text)
	case l.Name == "user.signingkey", l.Name == "user.name", l.Name == "user.email":
		return false
	default:
		return strip.IsCredential(key, l.Value)
	}
}

// hideOriginals hides the git settings files that hold credentials, unless a rewritten copy is mounted over them.
func (g *gitRewriter) hideOriginals() {
	for _, real := range g.withCredentials {
		if !slices.ContainsFunc(g.Policy.Grafts, func(graft fence.Graft) bool { return graft.At == real }) {
			g.add(fence.Rule{Path: real, Access: fence.Hidden, Why: strippedWhy, Hardening: true})
		}
	}
}

// isNamed reports whether the grant or the settings open this very file.
func (p *planner) isNamed(real string) bool {
	named := slices.Concat(p.Grant.Read, p.Grant.Write, p.Extra.Read, p.Extra.Write)
	return slices.ContainsFunc(named, func(path string) bool { return p.real(absolute(path, p.Workdir)) == real })
}
