package layout

import (
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/strip"
)

const gitShownWhy = "git's settings"

// pathSettings name a file or a folder that git reads.
var pathSettings = []string{
	"core.excludesfile", "core.attributesfile", "core.hookspath", "init.templatedir", "commit.template", "http.sslcainfo", "http.sslcapath",
	"blame.ignorerevsfile", "mailmap.file", "diff.orderfile",
}

// showUsed shows what one of the user's git settings has git read or run.
func (m *gitMender) showUsed(line configLine) {
	isPath := func(word string) bool { return filepath.IsAbs(word) || strings.HasPrefix(word, "~/") }
	switch {
	case slices.Contains(pathSettings, line.Name) && isPath(line.Value):
		m.show(absolute(line.Value, "/"), gitShownWhy)
	case line.Name != "credential.helper":
		for _, word := range line.CommandWords() {
			if isPath(word) && (isProgram(absolute(word, "/")) || isScript(word)) {
				m.show(absolute(word, "/"), gitShownWhy)
			}
		}
	}
}

// holdsCredential reports a line with one. A section's header counts, and so does a comment.
func (l configLine) holdsCredential() bool {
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

// hideOriginals hides the files of git's settings that hold credentials, but those that a mended one covers.
func (m *gitMender) hideOriginals() {
	for _, real := range m.withCredentials {
		if !slices.ContainsFunc(m.Policy.Grafts, func(g fence.Graft) bool { return g.At == real }) {
			m.add(fence.Rule{Path: real, Access: fence.Hidden, Why: strippedWhy, Hardening: true})
		}
	}
}

// isNamed reports whether the grant or the settings open this very file.
func (p *planner) isNamed(real string) bool {
	named := slices.Concat(p.Grant.Read, p.Grant.Write, p.Extra.Read, p.Extra.Write)
	return slices.ContainsFunc(named, func(path string) bool { return p.real(absolute(path, p.Workdir)) == real })
}
