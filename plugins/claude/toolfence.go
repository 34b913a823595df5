package main

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
)

// toolFence asks for a second fence for claude's commands, hooks and MCP servers. Its file tools run in its own process, so the
// deny rules of [fileRules] confine those.
var toolFence = &plugin.ToolFence{
	Programs: []string{"git", "env", "id"},
	Reads:    []string{"CLAUDE.md", "rules", "output-styles", "hooks", "skills", "commands", "agents", "workflows", "plugins", "scripts"},
	Settings: []string{
		".claude/settings.json", ".claude/settings.local.json", ".mcp.json",
		".claude/agents/*.md", ".claude/agents/*/*.md", ".claude/commands/*.md", ".claude/commands/*/*.md", ".claude/skills/*/SKILL.md",
	},
	Preamble: `^source ('[^']+/shell-snapshots/snapshot-[\w-]+\.sh'|\S+/shell-snapshots/snapshot-[\w-]+\.sh) 2>/dev/null `,
	Returns:  "CLAUDE_ENV_FILE", // in which a hook sets variables for later commands
}

// longestFolder is the longest name that claude gives a project's folder without a hash.
const longestFolder = 200

var notAlphanumeric = regexp.MustCompile(`[^a-zA-Z0-9]`)

// resultsOf returns the folder under the home in which claude saves a conversation's long
// tool results, for the agent to search.
func resultsOf(spec plugin.Spec, id string) []string {
	project := notAlphanumeric.ReplaceAllString(spec.Workdir, "-")
	if len(project) > longestFolder || plugin.SessionPatterns(manifest.Sessions, id) == nil {
		return nil
	}
	return []string{path.Join("projects", project, id, "tool-results")}
}

// fileRules returns the deny rules that keep the file tools from the sign-in, and from all of
// claude's state but the results of the conversation id. claude applies them in every mode,
// to sub-agents and @ mentions too, and to the target of a link.
func fileRules(spec plugin.Spec, id string) (rules []string) {
	hidden := []string{
		"~/.claude.json*", "~/.config/anthropic", "//**/anthropic/credentials/*.json", "~/Library/Keychains",
		"//proc/**/environ", "//proc/**/mem", "//proc/**/fd", "//proc/**/map_files", "//proc/**/root",
	}
	for _, cloud := range manifest.Clouds {
		for _, store := range cloud.Reads {
			hidden = append(hidden, "~"+strings.TrimPrefix(store, "user"))
		}
	}
	for _, signIn := range spec.SignIns {
		hidden = append(hidden, "/"+literal(path.Clean(signIn)))
	}
	homes := []string{"/" + literal(path.Clean(spec.Home))}
	if spec.Account {
		homes = append(homes, manifest.Home.Default)
	}
	for _, home := range homes {
		hidden = append(hidden, home+"/.credentials.json*", home+"/.claude.json*", home+"/backups", home+"/settings.json")
		if spec.HomeGranted { // the user has set the agent to work on claude's own files
			continue
		}
		hidden = append(hidden, allBut(home, append([]string{"projects"}, toolFence.Reads...))...)
		hidden = append(hidden, allBut(home+"/projects/*", []string{id[:min(len(id), 8)]})...)
		rules = append(rules, "Edit("+home+"/**)")
	}
	for _, pattern := range hidden {
		rules = append(rules, "Read("+pattern+")")
	}
	return rules
}

// nameLetters are those of the names that claude gives its files. Its patterns ignore case.
const nameLetters = "abcdefghijklmnopqrstuvwxyz0123456789._-"

// allBut returns patterns for each entry of dir whose name starts with none of kept. A deny
// rule can have no exception, so there is one pattern for each place at which a name can
// part from those.
func allBut(dir string, kept []string) (patterns []string) {
	next := map[string]string{} // by the start of a kept name, the letters that may follow
	for _, name := range kept {
		name = strings.ToLower(name)
		for i := range len(name) {
			next[name[:i]] += name[i : i+1]
		}
	}
	for start, allowed := range next {
		others := slices.DeleteFunc([]rune(nameLetters), func(letter rune) bool { return strings.ContainsRune(allowed, letter) })
		patterns = append(patterns, dir+"/"+start+"["+string(others)+"]*")
	}
	slices.Sort(patterns)
	return patterns
}

var special = regexp.MustCompile(`[\\*?\[\]()]`)

// literal returns a pattern for a path. A character with a meaning in a rule becomes a wildcard for one.
func literal(name string) string { return special.ReplaceAllString(name, "?") }
