package layout

import (
	"slices"
	"strings"

	"hmz.local/core/internal/machine/fence/gitconfig"
)

// isOn reads a boolean. A key with no "=" is true.
func (l configLine) isOn() bool {
	if !strings.Contains(l.Text, "=") {
		return true
	}
	return !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(l.Value))
}

// signs reports a setting that has git use the user's keys unasked.
func (l configLine) signs() bool {
	names := []string{"commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "push.gpgsign", "merge.verifysignatures", "log.showsignature"}
	return slices.Contains(names, l.Name) && l.isOn()
}

// leadsToSSH reports a setting that turns a public address into one that needs the user's keys.
func (l configLine) leadsToSSH() bool {
	host, _, hasColon := strings.Cut(l.Subsection, ":")
	isSSH := strings.HasPrefix(l.Subsection, "ssh://") || hasColon && !strings.Contains(host, "/") && !strings.Contains(l.Subsection, "://")
	return l.Name == "url.insteadof" && isSSH && (strings.HasPrefix(l.Value, "https://") || strings.HasPrefix(l.Value, "http://"))
}

// watches reports a monitor of files, which is a daemon outside the fence.
func (l configLine) watches() bool { return l.Name == "core.fsmonitor" && l.isOn() }

// isHarmless reports a setting that may be shown even from a file among the user's keys.
func (l configLine) isHarmless() bool {
	return strings.HasPrefix(l.Text, "[") && !strings.ContainsAny(l.Text, `".`) ||
		slices.Contains([]string{"user.name", "user.email", "init.defaultbranch", "safe.directory"}, l.Name) && l.Subsection == ""
}

// includeOf returns the line that includes path.
func includeOf(path string) configLine {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	return configLine{gitconfig.Line{Text: `path = "` + escape.Replace(path) + `"`}}
}
