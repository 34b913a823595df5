package pulltext

import (
	"slices"
	"strings"
	"unicode"
)

// A Part is a piece of a pull request's text that belongs to hmz. All that lies between the parts belongs to people.
type Part struct {
	// Name is a word that finds the part again. The names in [headingWords] also find its place in a template.
	Name string
	// Heading stands above the text, unless the part lies under one of the template's.
	Heading string
	Text    string
}

// headingWords are the words by which a template's heading asks for a part.
var headingWords = map[string][]string{
	"task":    {"why", "motivation", "context", "background", "problem", "goal", "purpose"},
	"summary": {"summary", "description", "what", "changes", "overview", "solution"},
	"checks":  {"test", "tests", "testing", "tested", "verification", "validation", "checks"},
}

// otherWords mark a heading that asks for something else, as "Types of changes" does.
var otherWords = []string{"type", "types", "kind", "breaking", "checklist", "additional"}

// TemplatePaths returns where a kind of server looks for the template, in order. The paths are in lower case.
func TemplatePaths(kind string) (paths []string) {
	folders := []string{".github/", "", "docs/"}
	switch kind {
	case "gitlab":
		return []string{".gitlab/merge_request_templates/default.md"}
	case "gitea":
		folders = []string{"", ".forgejo/", ".gitea/", ".github/", "docs/"}
	}
	for _, folder := range folders {
		paths = append(paths, folder+"pull_request_template.md", folder+"pull_request_template.txt")
	}
	return paths
}

func (p Part) begin() string { return markStart + "begin " + p.Name + markEnd }
func (p Part) end() string   { return markStart + "end " + p.Name + markEnd }

// block returns the part between its marks.
func (p Part) block() string {
	return p.begin() + "\n\n" + outgoing(p.Text, longestText) + "\n\n" + p.end()
}

// section returns the part below its own heading.
func (p Part) section() string {
	if p.Heading == "" {
		return p.block()
	}
	return "## " + p.Heading + "\n\n" + p.block()
}

// Fill returns the text of a new pull request. Each part goes under the template's heading that asks for it. Of the
// others, the task and the summary go above the template, and the rest below it. No box is ticked.
func Fill(template string, parts []Part) string {
	template = outgoing(withoutFrontMatter(plain(template)), longestText/4)
	lines := strings.Split(template, "\n")
	headings := findHeadings(lines)
	var above, below []string
	for _, part := range parts {
		i := slices.IndexFunc(headings, func(h heading) bool { return h.asksFor(part.Name) })
		switch {
		case i >= 0:
			lines[headings[i].last] += "\n\n" + part.block() + "\n"
			headings = slices.Delete(headings, i, i+1)
		case part.Name == "task" || part.Name == "summary":
			above = append(above, part.section())
		default:
			below = append(below, part.section())
		}
	}
	if template != "" {
		above = append(above, strings.TrimSpace(strings.Join(lines, "\n")))
	}
	return strings.Join(append(above, below...), "\n\n")
}

// Update returns a pull request's text with new parts, and all else as it was. A part whose marks are gone is
// added at the end.
func Update(body string, parts []Part) string {
	for _, part := range parts {
		start, end := part.findIn(body)
		if start >= 0 {
			body = body[:start] + part.block() + body[end:]
		} else {
			body = strings.TrimLeft(body+"\n\n", "\n") + part.section()
		}
	}
	return body
}

// findIn returns the bounds of the part with its marks, or -1. If a person has deleted one mark of a pair, the other
// pairs with nothing, so that their text is never taken for hmz's.
func (p Part) findIn(body string) (start, end int) {
	for from := 0; ; from = start + len(p.begin()) {
		i := strings.Index(body[from:], p.begin())
		if i < 0 {
			return -1, -1
		}
		start = from + i
		inside := start + len(p.begin())
		next := strings.Index(body[inside:], markStart)
		if next >= 0 && strings.HasPrefix(body[inside+next:], p.end()) {
			return start, inside + next + len(p.end())
		}
	}
}

// withoutFrontMatter drops the settings that may open a template of Gitea's.
func withoutFrontMatter(template string) string {
	rest, found := strings.CutPrefix(strings.TrimPrefix(template, "\ufeff"), "---\n")
	settings, text, closed := strings.Cut(rest, "\n---\n")
	if found && closed && strings.Contains(settings, ":") {
		return text
	}
	return template
}

// A heading is one of a template's.
type heading struct {
	words []string
	last  int // the line after which a part goes: the heading's own, or the last of the hidden hint below it
}

func (h heading) asksFor(name string) bool {
	has := func(words []string) bool {
		return slices.ContainsFunc(h.words, func(word string) bool { return slices.Contains(words, word) })
	}
	if has(otherWords) || name != "checks" && has(headingWords["checks"]) {
		return false
	}
	return has(headingWords[name])
}

var headingLine = pattern(`^ {0,3}(#{1,6}[ \t]|\*\*[^*]+\*\*:?\s*$)`)

// findHeadings passes over code blocks and HTML comments.
func findHeadings(lines []string) (headings []heading) {
	fence := ""
	inComment := false
	inHint := false // only blank lines and comments have come since the last heading
	for i, line := range lines {
		trimmed := strings.TrimSpace(line)
		wasComment := inComment || strings.HasPrefix(trimmed, "<!--")
		switch {
		case fence != "":
			if strings.HasPrefix(trimmed, fence) {
				fence = ""
			}
			continue
		case wasComment || trimmed == "":
		case strings.HasPrefix(trimmed, "```") || strings.HasPrefix(trimmed, "~~~"):
			fence = trimmed[:3]
			inHint = false
			continue
		case headingLine().MatchString(line):
			title, _, _ := strings.Cut(strings.ToLower(line), "<!--")
			headings = append(headings, heading{strings.FieldsFunc(title, func(r rune) bool { return !unicode.IsLetter(r) }), i})
			inHint = true
		default:
			inHint = false
		}
		if opens, closes := strings.LastIndex(line, "<!--"), strings.LastIndex(line, "-->"); opens != closes {
			inComment = opens > closes
		}
		if inHint && wasComment && !inComment {
			headings[len(headings)-1].last = i
		}
	}
	return headings
}
