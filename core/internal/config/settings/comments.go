package settings

import (
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// The parser ties each comment to a nearby node, whatever the comment is about, and drops
// a few. Removing an entry would take a heading or a commented-out neighbour with it. So
// after an edit, each comment that stood on lines of its own and is gone is put back.

// A comment is a run of lines that hold nothing else, and have the same indent.
type comment struct {
	line int    // the first, counted from 1
	text string // without the indent, and with a newline after each line
}

// comments lists the comments of the file as it was read. Call it before any edit.
func (d *document) comments() (all []comment) {
	inValues := map[string]bool{} // a line of a long value can begin with # too
	walk(d.root, func(node *yaml.Node) {
		for line := range strings.Lines(node.Value) {
			inValues[strings.TrimSpace(line)] = true
		}
	})
	lastIndent := -1
	for i, line := range strings.Split(d.source, "\n") {
		text := strings.TrimSpace(line)
		if !strings.HasPrefix(text, "#") || inValues[text] {
			lastIndent = -1
			continue
		}
		if indentOf(line) != lastIndent {
			all = append(all, comment{line: i + 1})
		}
		all[len(all)-1].text += text + "\n"
		lastIndent = indentOf(line)
	}
	return all
}

func walk(node *yaml.Node, visit func(*yaml.Node)) {
	visit(node)
	for _, child := range node.Content {
		walk(child, visit)
	}
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

// lostComments returns those of before that the file no longer has.
func (d *document) lostComments(before []comment) (lost []comment) {
	left := map[string]int{}
	for _, c := range d.comments() {
		for line := range strings.Lines(c.text) {
			left[line]++
		}
	}
	for _, c := range before {
		lines := slices.Collect(strings.Lines(c.text))
		if slices.ContainsFunc(lines, func(line string) bool { return left[line] <= 0 }) {
			lost = append(lost, c)
			continue
		}
		for _, line := range lines {
			left[line]--
		}
	}
	return lost
}

// lineStarts lists the keys and items of blocks, which are the nodes that begin a line.
func lineStarts(root *yaml.Node) (starts []*yaml.Node) {
	if root.Style&yaml.FlowStyle != 0 {
		return nil
	}
	for i, child := range root.Content {
		if root.Kind == yaml.SequenceNode || i%2 == 0 {
			starts = append(starts, child)
		}
		starts = append(starts, lineStarts(child)...)
	}
	return starts
}

// restoreComments returns the text of written, which is edited as it was encoded, with the comments of before
// that it lacks. Each goes above the next line that is left of the old file, or else at the end.
func restoreComments(edited, written *document, before []comment) []byte {
	lost := written.lostComments(before)
	lines := slices.Collect(strings.Lines(written.source))
	// The two trees have the same shape. The nodes of the first know the old lines, and those of the second the new.
	old, now := lineStarts(edited.root), lineStarts(written.root)
	for i := 0; i < min(len(old), len(now)) && len(lost) > 0; i++ {
		at := now[i].Line - 1
		indent := indentOf(lines[at])
		for at > 0 && strings.HasPrefix(lines[at-1], strings.Repeat(" ", indent)+"#") {
			at--
		}
		var above strings.Builder
		for len(lost) > 0 && lost[0].line < old[i].Line {
			for line := range strings.Lines(lost[0].text) {
				above.WriteString(strings.Repeat(" ", indent) + line)
			}
			above.WriteString("\n") // so that it does not seem to describe what follows
			lost = lost[1:]
		}
		lines[at] = above.String() + lines[at]
	}
	for _, c := range lost {
		lines = append(lines, "\n"+c.text)
	}
	return []byte(strings.Join(lines, ""))
}
