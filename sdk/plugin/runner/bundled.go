package runner

// Bundled returns enough about the runners that come with hmz to recognise their flows when the runner is missing or broken.
// Every fence keeps their Folders and Reads from being changed.
func Bundled() []Manifest {
	return []Manifest{
		{Name: "python", Language: "Python", Extension: ".py", Entry: "__init__.py"},
		{Name: "js", Language: "JavaScript", Extension: ".js", Folders: []string{".claude/workflows", "~/.claude/workflows"}, Reads: []string{".claude/agents", "~/.claude/agents"}},
	}
}
