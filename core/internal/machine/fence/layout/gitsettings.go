package layout

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/machine/fence"
)

// maxIncludes is how deep git follows includes.
const maxIncludes = 10

// A gitMender writes the user's global git settings again, less those that cannot work in the
// fence. A repository's own settings are left alone, so a test may sign with a key that it makes.
type gitMender struct {
	*planner
	withCredentials []string // the files that it has found to hold any
}

// mendGitSettings shows git the mended settings: in place where it can, and else by variables.
func (p *planner) mendGitSettings() {
	m := &gitMender{planner: p}
	for _, entry := range []string{"config/git/ignore", "config/git/attributes"} {
		p.show(Places{}.locate(entry, p.Workdir), gitShownWhy)
	}
	globals := []string{Places{}.locate("config/git/config", p.Workdir), absolute("~/.gitconfig", "/")}
	system := cmp.Or(os.Getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig")
	m.replace("GIT_CONFIG_SYSTEM", m.mendAll(system))

	usual := m.mendAll(globals...)
	if named := os.Getenv("GIT_CONFIG_GLOBAL"); named != "" {
		m.replace("GIT_CONFIG_GLOBAL", m.mendAll(named))
	} else {
		m.replace("GIT_CONFIG_GLOBAL", usual)
	}
	if usual != "" {
		m.wrapGit(usual)
	}
	m.mendIncludes()
	m.hideOriginals()
}

// mendIncludes mends the files that the policy has git include, as it does for a copy.
func (m *gitMender) mendIncludes() {
	for i, given := range m.Policy.GitConfig {
		if !strings.HasPrefix(given.Key, "includeIf.") {
			continue
		}
		if text, changed := m.mend(given.Value, 1); changed {
			m.Policy.GitConfig[i].Value = m.keepFile("config", text)
		}
	}
}

func (m *gitMender) replace(variable, file string) {
	if file != "" {
		git := &m.Policy.GitFiles
		git.Variables = append(git.Variables, fence.Replacement{Name: variable, Old: os.Getenv(variable), New: file})
	}
}

// mendAll mends files that git reads in a row. It returns one that a variable must
// name in their stead, or "" if they are right in place.
func (m *gitMender) mendAll(paths ...string) string {
	var all strings.Builder
	grafts := m.Policy.Grafts
	inPlace := true
	for _, path := range paths {
		path = absolute(path, m.Workdir)
		text, changed := m.mend(path, 0)
		all.WriteString(text)
		if !changed {
			continue
		}
		// In a project of dotfiles, a mount would pass for an edit.
		real := m.real(path)
		inPlace = inPlace && fence.Probe().Namespaces && m.access(real) != fence.Hidden && !inAny(real, m.trees) && !m.inOriginal(real)
		grafts = append(grafts, fence.Graft{From: m.keepFile("config", text), At: real})
	}
	if !inPlace {
		return m.keepFile("config", all.String())
	}
	m.Policy.Grafts = grafts
	return ""
}

// mend returns the text of a file as the fence should have it, with whole paths to
// its includes, and whether git would find a difference.
func (m *gitMender) mend(path string, depth int) (text string, changed bool) {
	real := m.real(path)
	if m.links[real].missing || depth > maxIncludes {
		return "", false
	}
	m.show(path, gitShownWhy)
	lines := splitConfig(string(readStart(real, maxConfig)))
	if rule := m.ruleFor(real); rule.Access == fence.Hidden {
		if !rule.Hardening { // git passes over a file of its own that it may not read, but not an include
			return "", depth > 0
		}
		return joinConfig(slices.DeleteFunc(lines, func(line configLine) bool { return !line.isHarmless() })), true
	}
	var kept []configLine
	for _, line := range lines {
		if line.holdsCredential() && !m.isNamed(real) && !m.inProject(real) {
			changed, m.withCredentials = true, append(m.withCredentials, real)
			continue
		}
		if !m.untrusted(path) {
			m.showUsed(line)
		}
		if line.watches() || line.leadsToSSH() && !m.reachesSSH() || line.signs() && !m.reachesSigningKey() {
			changed = true
			continue
		}
		if line.IsInclude() {
			included := absolute(line.Value, filepath.Dir(path))
			if text, differs := m.mend(included, depth+1); differs {
				included, changed = m.keepFile("config", text), true
			}
			line = includeOf(included)
		}
		kept = append(kept, line)
	}
	return joinConfig(kept), changed
}

// isGranted reports whether the user has opened a key store to the fence.
func (m *gitMender) isGranted(path string) bool {
	if path == "" {
		return false
	}
	real := m.real(absolute(path, "/"))
	rule := m.ruleFor(real)
	return rule.Access != fence.Hidden && fence.Within(rule.Path, real)
}

func (m *gitMender) reachesSSH() bool {
	return m.isGranted("~/.ssh") || m.isGranted(os.Getenv("SSH_AUTH_SOCK"))
}

func (m *gitMender) reachesSigningKey() bool {
	ssh, gpg := m.reachesSSH(), m.isGranted(cmp.Or(os.Getenv("GNUPGHOME"), "~/.gnupg"))
	if ssh == gpg {
		return ssh
	}
	return ssh == m.signsWithSSH(absolute(cmp.Or(os.Getenv("GIT_CONFIG_GLOBAL"), "~/.gitconfig"), "/"), 0)
}

func (m *gitMender) signsWithSSH(path string, depth int) bool {
	if depth == 0 && m.signsWithSSH(Places{}.locate("config/git/config", m.Workdir), 1) {
		return true
	}
	return depth <= maxIncludes && slices.ContainsFunc(splitConfig(string(readStart(path, maxConfig))), func(line configLine) bool {
		if line.IsInclude() {
			return m.signsWithSSH(absolute(line.Value, filepath.Dir(path)), depth+1)
		}
		return line.Name == "gpg.format" && line.Value == "ssh"
	})
}

// gitWrapper keeps GIT_CONFIG_GLOBAL right for a test suite that clears it, or that
// gives git another home. It leaves PATH first, in case the real git is a shim that searches it.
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

func (m *gitMender) wrapGit(settings string) {
	git, err := exec.LookPath("git")
	if err != nil {
		return
	}
	quote := func(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
	script := fmt.Sprintf(gitWrapper, quote(settings), quote(os.Getenv("HOME")), quote(git))
	m.Policy.GitFiles.Bin = filepath.Dir(m.keepFile("git", script))
}
