package layout

import (
	"slices"
	"strings"
)

// A configLine is a section's header, a setting or a comment in one of git's files.
type configLine struct {
	text       string
	setting           // has no name unless the line is a setting
	subsection string // of the section that it is in
}

// splitConfig returns lines that git reads as it reads text, with one thing in each.
func splitConfig(text string) (lines []configLine) {
	var header string
	rest := strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	for rest = strings.TrimLeft(rest, " \t\r\n"); rest != ""; rest = strings.TrimLeft(rest, " \t\r\n") {
		var line configLine
		if rest[0] == '[' {
			_, after := unquote(rest, "]")
			header, rest = rest[:len(rest)-len(after)], after
			line.text = header
		} else {
			line.text, rest = cutLine(rest)
			if settings := parseConfig(header + line.text); len(settings) == 1 {
				line.setting = settings[0]
			}
			_, line.subsection, _ = strings.Cut(header, `"`)
			line.subsection = strings.TrimSuffix(line.subsection, `"]`)
		}
		lines = append(lines, line)
	}
	return lines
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
			if i++; i < len(text) && text[i] != '\n' {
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

func joinConfig(lines []configLine) string {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(line.text + " \n") // git would take a CR before the newline for a part of it
	}
	return text.String()
}

func (l configLine) isInclude() bool {
	return (l.name == "include.path" || l.name == "includeif.path") && l.value != ""
}

// isOn reads a boolean. A key with no "=" is true.
func (l configLine) isOn() bool {
	if !strings.Contains(l.text, "=") {
		return true
	}
	return !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(l.value))
}

// signs reports a setting that has git use the user's keys unasked.
func (l configLine) signs() bool {
	names := []string{"commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "push.gpgsign", "merge.verifysignatures", "log.showsignature"}
	return slices.Contains(names, l.name) && l.isOn()
}

// leadsToSSH reports a setting that turns a public address into one that needs the user's keys.
func (l configLine) leadsToSSH() bool {
	host, _, hasColon := strings.Cut(l.subsection, ":")
	isSSH := strings.HasPrefix(l.subsection, "ssh://") || hasColon && !strings.Contains(host, "/") && !strings.Contains(l.subsection, "://")
	return l.name == "url.insteadof" && isSSH && (strings.HasPrefix(l.value, "https://") || strings.HasPrefix(l.value, "http://"))
}

// watches reports a monitor of files, which is a daemon outside the fence.
func (l configLine) watches() bool { return l.name == "core.fsmonitor" && l.isOn() }

// isHarmless reports a setting that may be shown even from a file among the user's keys.
func (l configLine) isHarmless() bool {
	return strings.HasPrefix(l.text, "[") && !strings.ContainsAny(l.text, `".`) ||
		slices.Contains([]string{"user.name", "user.email", "init.defaultbranch", "safe.directory"}, l.name) && l.subsection == ""
}

// includeOf returns the line that includes path.
func includeOf(path string) configLine {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	return configLine{text: `path = "` + escape.Replace(path) + `"`}
}
