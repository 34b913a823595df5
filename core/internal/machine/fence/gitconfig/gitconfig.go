// Package gitconfig reads git's settings files without running git, which would
// obey them, and tells which settings can make git run a program.
package gitconfig

import (
	"slices"
	"strings"
)

// MaxSize is as much of a file as is worth reading.
const MaxSize = 1 << 20

// A Line is a section's header, a setting or a comment.
type Line struct {
	Text   string
	Header string // of the section that it is in, as it was written
	// Name is section.key in lower case, or "" unless the line is a setting.
	Name       string
	Subsection string
	Value      string
}

// Split parses text into lines, each one a header, a setting or a comment. git reads them, joined, as it reads text.
func Split(text string) (lines []Line) {
	var header string
	rest := strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	for rest = strings.TrimLeft(rest, " \t\r\n"); rest != ""; rest = strings.TrimLeft(rest, " \t\r\n") {
		if rest[0] == '[' {
			_, after := unquote(rest, "]")
			header, rest = rest[:len(rest)-len(after)], after
			lines = append(lines, Line{Text: header, Header: header})
			continue
		}
		var line string
		line, rest = cutLine(rest)
		lines = append(lines, parseLine(header, line))
	}
	return lines
}

// Quote writes a value in git's syntax.
func Quote(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value) + `"`
}

// Join is the reverse of [Split].
func Join(lines []Line) string {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(line.Text)
		if strings.HasSuffix(line.Text, "\r") {
			text.WriteByte(' ') // git would take the CR for a part of the newline
		}
		text.WriteByte('\n')
	}
	return text.String()
}

func parseLine(header, text string) Line {
	line := Line{Text: text, Header: header}
	_, subsection, _ := strings.Cut(header, `"`)
	line.Subsection = strings.TrimSuffix(subsection, `"]`)
	if text == "" || text[0] == '#' || text[0] == ';' {
		return line
	}
	section := strings.TrimPrefix(header, "[")
	if end := strings.IndexAny(section, " \t\r\".]"); end >= 0 {
		section = section[:end]
	}
	key, value, _ := strings.Cut(text, "=")
	line.Name = strings.ToLower(section + "." + strings.TrimSpace(key))
	line.Value, _ = unquote(strings.TrimSpace(value), "#;")
	return line
}

// cutLine takes a setting or a comment, and joins the lines that a backslash continues.
func cutLine(text string) (line, rest string) {
	var joined []byte
	quoted, comment := false, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n':
			return string(joined), text[i+1:]
		case c == '\\' && !comment:
			i++
			if i < len(text) && text[i] != '\n' {
				joined = append(joined, c, text[i])
			}
		default:
			quoted = quoted != (c == '"')
			comment = comment || !quoted && (c == '#' || c == ';')
			joined = append(joined, c)
		}
	}
	return string(joined), ""
}

// unquote reads text up to the first of ends that is outside quotes.
func unquote(text, ends string) (value, rest string) {
	var read []byte
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
			read = append(read, text[i])
		case c == '"':
			quoted = !quoted
		case !quoted && strings.IndexByte(ends, c) >= 0:
			return strings.TrimSpace(string(read)), text[i+1:]
		default:
			read = append(read, c)
		}
	}
	return string(read), ""
}

// plainSettings are what git and git-lfs write in ordinary work, and what people set before a first
// commit. None of them names a program. The names leave out any subsection.
var plainSettings = []string{
	"core.repositoryformatversion", "core.filemode", "core.bare", "core.logallrefupdates", "core.ignorecase",
	"core.precomposeunicode", "core.symlinks", "core.autocrlf", "core.eol", "core.safecrlf", "core.quotepath", "core.longpaths",
	"core.sparsecheckout", "core.sparsecheckoutcone", "core.untrackedcache", "core.sharedrepository", "core.compression",
	"index.sparse", "index.version", "feature.manyfiles", "protocol.version",
	"extensions.objectformat", "extensions.refstorage", "extensions.worktreeconfig", "extensions.partialclone", "extensions.relativeworktrees",
	"init.defaultbranch", "user.name", "user.email", "commit.gpgsign", "tag.gpgsign", "color.ui", "advice.detachedhead",
	"remote.url", "remote.pushurl", "remote.fetch", "remote.push", "remote.mirror", "remote.tagopt", "remote.prune",
	"remote.promisor", "remote.partialclonefilter", "remote.pushdefault", "remote.gh-resolved",
	"branch.remote", "branch.pushremote", "branch.merge", "branch.rebase", "branch.description",
	"branch.vscode-merge-base", "branch.gh-merge-base", "branch.github-pr-owner-number",
	"submodule.url", "submodule.active", "submodule.branch", "submodule.update",
	"pull.rebase", "pull.ff", "push.default", "push.autosetupremote", "fetch.prune", "merge.conflictstyle", "rerere.enabled",
	"gc.auto", "gc.autodetach", "maintenance.auto", "receive.denynonfastforwards",
	"lfs.repositoryformatversion", "lfs.access", "lfs.locksverify",
}

// lfsFilter is what `git lfs install --local` writes.
var lfsFilter = map[string]string{
	"filter.clean": "git-lfs clean -- %f", "filter.smudge": "git-lfs smudge -- %f", "filter.process": "git-lfs filter-process", "filter.required": "true",
}

// IsPlain reports whether a line is known to make git run nothing that an agent chose.
func (l Line) IsPlain() bool {
	if l.Name == "" {
		return true
	}
	if value, known := lfsFilter[l.Name]; known {
		return l.Subsection == "lfs" && l.Value == value && !strings.Contains(l.Text, `\`)
	}
	// "!" begins a submodule's own update command, and "::" ends the name of a remote helper.
	if strings.HasPrefix(l.Value, "!") || strings.Contains(l.Value, "::") {
		return false
	}
	return slices.Contains(plainSettings, l.Name)
}

// Revert returns the text now, but with every setting that is not plain put back as it is in the text
// was. If those settings are the same in both texts, it returns now and false.
func Revert(was, now string, plain func(Line) bool) (reverted string, changed bool) {
	before, after := Split(was), Split(now)
	wanted := slices.DeleteFunc(slices.Clone(before), plain)
	if slices.EqualFunc(wanted, slices.DeleteFunc(slices.Clone(after), plain), sameSetting) {
		return now, false
	}
	isOther := func(l Line) bool { return l.Name == "" || !plain(l) }
	if slices.EqualFunc(slices.DeleteFunc(before, isOther), slices.DeleteFunc(slices.Clone(after), isOther), sameSetting) {
		return was, true
	}
	// Their order can matter, so those that were there are kept or added in that order.
	var kept []Line
	for _, line := range after {
		if len(wanted) > 0 && sameSetting(line, wanted[0]) {
			wanted = wanted[1:]
		} else if !plain(line) {
			continue
		}
		kept = append(kept, line)
	}
	return write(append(kept, wanted...)), true
}

func sameSetting(a, b Line) bool {
	return a.Header == b.Header && strings.TrimSpace(a.Text) == strings.TrimSpace(b.Text)
}

// write puts each setting under its own header, and leaves out a header with nothing under it.
func write(lines []Line) string {
	var written []Line
	var header string
	for _, line := range lines {
		if line.Text == line.Header {
			continue
		}
		if line.Header != header {
			header = line.Header
			written = append(written, Line{Text: header})
		}
		line.Text = "\t" + line.Text
		written = append(written, line)
	}
	return Join(written)
}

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
