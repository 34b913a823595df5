package gitconfig

import (
	"slices"
	"strings"
)

// plainSettings are what git and git-lfs write in ordinary work, and what people set
// before a first commit. None names a program. A subsection is left out of a name.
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

// Mend returns the text now, with the settings that are not plain as the text was had them.
// It reports false, and returns now, if they are the same in both.
func Mend(was, now string, plain func(Line) bool) (mended string, changed bool) {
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
