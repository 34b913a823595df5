package layout

import (
	"bytes"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/pointers"
	"hmz.local/core/internal/machine/fence/safefile"
)

// A Mention is a variable's name in one of a CLI's files of settings.
type Mention struct{ File, Name string }

// Mentions returns where the CLI's settings refer to any of these variables.
func (p Places) Mentions(names []string, workdir string) (found []Mention) {
	if len(names) == 0 {
		return nil
	}
	for file, text := range p.settingsFiles(workdir, true) {
		for _, name := range names {
			forms := []string{"${" + name + "}", "${" + name + ":", "$" + name + `"`, "{env:" + name + "}", `"` + name + `"]`, `"` + name + `",`, `= "` + name + `"`}
			if slices.ContainsFunc(forms, func(form string) bool { return bytes.Contains(text, []byte(form)) }) {
				found = append(found, Mention{file, name})
			}
		}
	}
	return found
}

// AnyExists reports whether the CLI has any sign-in or settings.
func (p Places) AnyExists(workdir string) bool {
	return slices.ContainsFunc(slices.Concat(p.Credentials, p.Config), func(entry string) bool { return safefile.Exists(p.locate(entry, workdir)) })
}

// settingsFiles yields the path and the text of each of the CLI's settings files. It includes the
// project's only if ofProject is set.
func (p Places) settingsFiles(workdir string, ofProject bool) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for _, entry := range p.Config {
			path := p.locate(entry, workdir)
			if isProjects(entry) && !ofProject || !isSettingsFormat(path) {
				continue
			}
			if text := readStart(path, maxConfig); text != nil && !yield(path, text) {
				return
			}
		}
	}
}

// substituteSettings shows a CLI the copies of its own files that hold no secret.
func (p *planner) substituteSettings() {
	if p.CLI == nil {
		return
	}
	why := "the secrets in the files of " + p.CLI.Name + " are kept from its agent"
	for file, substitute := range p.CLI.Substitutes {
		if real := p.real(file); p.access(real) != fence.Hidden {
			p.add(fence.Rule{Path: real, Access: fence.Read, From: p.real(substitute), Why: why, Hardening: true})
		}
	}
}

func isProjects(entry string) bool { return strings.HasPrefix(entry, "work/") }

func isSettingsFormat(path string) bool {
	return slices.Contains([]string{".json", ".jsonc", ".toml", ".yaml", ".yml"}, filepath.Ext(path))
}

// showOwnSettings shows a CLI its sign-in and its settings, with the skills that they link to and the scripts that they run.
func (p *planner) showOwnSettings() {
	if p.CLI == nil {
		return
	}
	why := "settings that " + p.CLI.Name + " obeys"
	for _, entry := range slices.Concat(p.CLI.Credentials, p.CLI.Config, p.CLI.Reads) {
		if isProjects(entry) {
			continue
		}
		path := p.CLI.locate(entry, p.Workdir)
		p.show(path, why)
		if !slices.Contains(p.CLI.Credentials, entry) && !p.links[p.real(path)].missing {
			p.showLinked(path, why, linkDepth)
		}
	}
	for _, text := range p.CLI.settingsFiles(p.Workdir, false) {
		for _, script := range commandPaths(text) {
			p.showScript(absolute(script, "/"), "a script that the settings of "+p.CLI.Name+" run")
		}
	}
}

// instructionNames returns the names of the CLI's instruction files, which it also looks for in the
// folders above a project.
func (p *planner) instructionNames() (names []string) {
	if p.CLI == nil {
		return nil
	}
	for _, entry := range p.CLI.Config {
		if filepath.Ext(entry) == ".md" {
			names = append(names, filepath.Base(entry))
		}
	}
	return names
}

// linkDepth is how many levels of folders showLinked searches, which is enough for a skill in ~/.agents/skills.
const linkDepth = 2

// showLinked shows the targets of links among a CLI's settings. An agent's change to those settings is undone only
// when its turn ends, so it could plant a link meanwhile. A target is therefore shown only if it looks like what the
// link's name suggests.
func (p *planner) showLinked(path, why string, depth int) {
	real := p.real(path)
	name := strings.TrimSuffix(strings.TrimPrefix(filepath.Base(path), "."), filepath.Ext(path))
	if strings.Contains(filepath.Base(real), name) && filepath.Ext(real) == filepath.Ext(path) || filepath.Ext(real) == ".md" || p.disk.Exists(filepath.Join(real, "SKILL.md")) {
		p.show(real, why)
	}
	if depth == 0 || p.access(real) == fence.Hidden {
		return
	}
	entries, _ := os.ReadDir(real)
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink || entry.IsDir() && depth > 1 && entry.Name() == "skills" {
			p.showLinked(filepath.Join(real, entry.Name()), why, depth-1)
		}
	}
}

// commandKeys are those under which CLIs keep the commands of hooks, MCP servers and helpers.
var commandKeys = []string{"command", "args", "Helper", "notify"}

// commandPaths returns the absolute paths in those commands.
func commandPaths(text []byte) (paths []string) {
	for _, key := range commandKeys {
		for _, after := range bytes.Split(text, []byte(key))[1:] {
			value := bytes.TrimLeft(after, `" `)
			if len(value) == 0 || value[0] != ':' && value[0] != '=' {
				continue
			}
			end := "\n"
			value = bytes.TrimLeft(value[1:], " ")
			if bytes.HasPrefix(value, []byte("[")) {
				end = "]"
			}
			value, _, _ = bytes.Cut(value[:min(len(value), 4096)], []byte(end))
			paths = append(paths, PathsIn(string(value))...)
		}
	}
	return paths
}

// PathsIn returns the words of a command or of a list that are absolute paths, or paths from the home.
func PathsIn(text string) (paths []string) {
	text = strings.NewReplacer("${HOME}/", "~/", "$HOME/", "~/").Replace(text)
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(" \t\n\"'\\,;:=[]{}()<>|&", r) }) {
		if strings.HasPrefix(word, "~/") || filepath.IsAbs(word) {
			paths = append(paths, word)
		}
	}
	return paths
}

func isScript(path string) bool {
	return slices.Contains([]string{".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".jar"}, filepath.Ext(path))
}

// showScript shows a program or a script. One in a package comes with its code and its dependencies, but not with the package's .env.
func (p *planner) showScript(path, why string) {
	real := p.real(path)
	if !p.isShowable(real) || p.disk.IsDir(real) || !isScript(real) && !p.isProgram(real) {
		return
	}
	p.showProgram(path)
	p.show(path, why)
	for _, root := range []string{filepath.Dir(real), filepath.Dir(filepath.Dir(real))} {
		if root == p.home || !pointers.IsPackage(root) {
			continue
		}
		for _, name := range []string{"package.json", "node_modules", "pyproject.toml", ".venv", "src", "dist", "build", "lib"} {
			p.show(filepath.Join(root, name), why)
		}
		return
	}
}
