package checkpoint

import (
	"path"
	"slices"
	"strings"
)

// A rule is one line of a .gitignore. gitignore(5) has the syntax.
type rule struct {
	base       string   // the file's folder, with a slash at the end, or ""
	steps      []string // patterns for path.Match, and "**"
	anchored   bool     // else its one step matches a name at any depth
	negated    bool
	onlyFolder bool
}

func parseRules(base, text string) (rules []rule) {
	for line := range strings.SplitSeq(strings.TrimPrefix(text, "\ufeff"), "\n") {
		line = trimSpaces(strings.TrimSuffix(line, "\r"))
		if line == "" || line[0] == '#' {
			continue
		}
		r := rule{base: base}
		line, r.negated = strings.CutPrefix(line, "!")
		line, r.onlyFolder = strings.CutSuffix(line, "/")
		r.anchored = strings.Contains(line, "/")
		for step := range strings.SplitSeq(strings.TrimPrefix(line, "/"), "/") {
			r.steps = append(r.steps, goPattern(step))
		}
		rules = append(rules, r)
	}
	return rules
}

// trimSpaces drops the spaces at a line's end, but for one behind a backslash.
func trimSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`))
	return line[:min(len(line), len(trimmed)+backslashes%2)]
}

var namedClasses = map[string]string{
	"[:alnum:]": "a-zA-Z0-9", "[:alpha:]": "a-zA-Z", "[:blank:]": " \t", "[:digit:]": "0-9",
	"[:lower:]": "a-z", "[:space:]": " \t\r\n", "[:upper:]": "A-Z", "[:xdigit:]": "0-9a-fA-F",
}

// goPattern respells one step of a pattern for path.Match, which is stricter about classes.
func goPattern(step string) string {
	if len(step) > 1 && strings.Trim(step, "*") == "" {
		return "**"
	}
	var out strings.Builder
	class := -1 // where the members of the open class begin
	for i := 0; i < len(step); i++ {
		c, rest := step[i], step[i+1:]
		name, _, _ := strings.Cut(step[i:], ":]")
		switch members := namedClasses[name+":]"]; {
		case c == '\\' && rest != "":
			i++
			out.WriteString(step[i-1 : i+1])
		case class < 0 && c == '[' && (strings.HasPrefix(rest, "!") || strings.HasPrefix(rest, "^")):
			i++
			class = i + 1
			out.WriteString("[^")
		case class < 0 && c == '[':
			class = i + 1
			out.WriteByte(c)
		case class >= 0 && members != "":
			i += len(name) + 1
			out.WriteString(members)
		case i == class && (c == ']' || c == '-'), class >= 0 && c == '-' && strings.HasPrefix(rest, "]"):
			out.WriteString(`\` + string(c))
		case c == ']':
			class = -1
			out.WriteByte(c)
		default:
			out.WriteByte(c)
		}
	}
	return out.String()
}

// ignores reports whether the last rule that matches a path ignores it.
func ignores(rules []rule, name string, isFolder bool) bool {
	for _, r := range slices.Backward(rules) {
		if r.matches(name, isFolder) {
			return !r.negated
		}
	}
	return false
}

func (r rule) matches(name string, isFolder bool) bool {
	if r.onlyFolder && !isFolder {
		return false
	}
	if !r.anchored {
		return matchStep(r.steps[0], path.Base(name))
	}
	names := strings.Split(strings.TrimPrefix(name, r.base), "/")
	// reached[n] says that the steps so far match the first n names.
	reached := make([]bool, len(names)+1)
	reached[0] = true
	for i, step := range r.steps {
		if step != "**" || i == len(r.steps)-1 { // one at the end takes at least one name
			for n := len(names); n > 0; n-- {
				reached[n] = reached[n-1] && matchStep(step, names[n-1])
			}
			reached[0] = false
		}
		for n := 1; step == "**" && n <= len(names); n++ {
			reached[n] = reached[n] || reached[n-1]
		}
	}
	return reached[len(names)]
}

func matchStep(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // for git too, a malformed one matches nothing
	return matched
}
