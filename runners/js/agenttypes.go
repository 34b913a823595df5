package main

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// An agentType is a subagent's definition.
type agentType struct {
	instructions             string
	model, effort, isolation string
	readOnly                 bool
}

var builtInTypes = map[string]agentType{
	"claude":          {},
	"general-purpose": {},
	"Explore":         {readOnly: true, instructions: "Search and read the project to answer what follows. Change nothing."},
	"Plan":            {readOnly: true, instructions: "Study the project, and make a plan for what follows. Change nothing."},
}

// writingTools can change files, or start an agent that can.
var writingTools = []string{"Write", "Edit", "MultiEdit", "NotebookEdit", "Bash", "PowerShell", "Agent", "Task"}

// agentTypes finds definitions. It reads them all when the first is asked for.
type agentTypes struct {
	script string
	known  map[string]agentType
}

func (t *agentTypes) find(name string) (agentType, error) {
	if name == "" {
		return agentType{}, nil
	}
	if t.known == nil {
		t.known = maps.Clone(builtInTypes)
		// A plugin keeps its agents beside its workflows, as .claude does.
		for _, folder := range slices.Backward(searchFolders(agentFolder, filepath.Join(t.script, "../../agents"))) {
			t.readFolder(folder)
		}
	}
	for _, candidate := range []string{name, bareName(name)} {
		if found, ok := t.known[candidate]; ok {
			return found, nil
		}
	}
	return agentType{}, fmt.Errorf("there is no agentType %q; define it in %s/%s.md, or use one of: %s",
		name, agentFolder, bareName(name), strings.Join(slices.Sorted(maps.Keys(t.known)), ", "))
}

// readFolder skips what it cannot read, since a script that needs such a definition fails by its name.
func (t *agentTypes) readFolder(folder string) {
	_ = fs.WalkDir(os.DirFS(folder), ".", func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Ext(path) != ".md" {
			return nil
		}
		text, _ := readFile(filepath.Join(folder, path))
		if name, defined := parseAgentType(text); name != "" {
			t.known[name] = defined
		}
		return nil
	})
}

var (
	frontMatter = regexp.MustCompile(`(?s)^---[ \t]*\n(.*?)\n---[ \t]*(?:\n|$)`)
	keyLine     = regexp.MustCompile(`^([\w-]+)[ \t]*:(.*)`)
	comment     = regexp.MustCompile(`(^|\s)#.*`)
	toolName    = regexp.MustCompile(`([\w*][\w*-]*)(\([^)]*\))?`)
)

// parseAgentType reads a definition. Its front matter is often not valid YAML, with colons in a bare description, so
// this reads it by lines.
func parseAgentType(text string) (name string, defined agentType) {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	match := frontMatter.FindStringSubmatch(text)
	if match == nil {
		return "", defined
	}
	fields := map[string][]string{}
	key := ""
	for line := range strings.SplitSeq(match[1], "\n") {
		if entry := keyLine.FindStringSubmatch(line); entry != nil {
			key = entry[1]
			line = entry[2]
		}
		fields[key] = append(fields[key], comment.ReplaceAllString(line, ""))
	}
	field := func(key string) string { return strings.Trim(strings.Join(fields[key], " "), " \t\"'") }
	return field("name"), agentType{
		instructions: strings.TrimSpace(text[len(match[0]):]),
		model:        field("model"),
		effort:       field("effort"),
		isolation:    field("isolation"),
		readOnly:     !canWrite(field("tools"), field("disallowedTools")),
	}
}

// canWrite reports whether a writing tool is allowed and not denied. A definition that lists no tools has them all.
func canWrite(allowed, denied string) bool {
	var tools []string
	for _, tool := range toolName.FindAllStringSubmatch(allowed, -1) {
		tools = append(tools, tool[1])
	}
	if allowed == "" || slices.Contains(tools, "*") {
		tools = []string{"Write", "Edit", "Bash"}
	}
	for _, tool := range toolName.FindAllString(denied, -1) {
		tools = slices.DeleteFunc(tools, func(name string) bool { return name == tool })
	}
	return slices.ContainsFunc(tools, func(name string) bool { return slices.Contains(writingTools, name) })
}
