package gitconfig

import (
	"slices"
	"strings"
)

// commandSettings are those that git runs unasked.
var commandSettings = []string{
	"core.fsmonitor", "core.pager", "core.editor", "core.sshcommand", "core.askpass", "credential.helper", "gpg.program",
	"diff.external", "diff.command", "diff.textconv", "merge.driver", "filter.clean", "filter.smudge", "filter.process",
}

// IsInclude reports whether the value is another settings file, as seen from this one's folder.
func (l Line) IsInclude() bool {
	return (l.Name == "include.path" || l.Name == "includeif.path") && l.Value != ""
}

// IsHooksPath reports whether the value is the folder of hooks, as seen from the worktree's top.
func (l Line) IsHooksPath() bool { return l.Name == "core.hookspath" && l.Value != "" }

// CommandWords returns the words of a command that git runs unasked. Any of them may be
// a script, as seen from the worktree's top.
func (l Line) CommandWords() (words []string) {
	if !slices.Contains(commandSettings, l.Name) {
		return nil
	}
	for word := range strings.FieldsSeq(l.Value) {
		words = append(words, strings.Trim(word, `!"'`))
	}
	return words
}
