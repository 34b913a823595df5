package checkpoint

import (
	"context"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// A view is a path as git sees it: ignored or not, and tracked or not.
type view struct {
	path         string // from the top of its repository, or of a workspace that is in none
	rules        []rule
	userRules    []rule          // those that hold in every repository
	index        func() []string // the tracked paths, sorted; nil outside a repository
	ignored      bool
	newlyIgnored bool // it is ignored, and the folder that it lies in is not
}

// outerView returns the view of the workspace, before its own .git and .gitignore count.
// git is the tree of the location's GitDir.
func (f *trees) outerView(where location, git *node) view {
	v := view{userRules: parseRules("", userExcludes())}
	v.rules = v.userRules
	if where.GitDir == "" {
		return v
	}
	v = v.inRepository(f, git, string(where.Worktree))
	top := where.top()
	for step := range strings.SplitSeq(string(where.Prefix), "/") {
		if step != "" {
			v = v.withRules(readSmall(filepath.Join(top, v.path, ".gitignore"))).down(step, true)
		}
	}
	if v.ignored { // the outer repository ignores the whole workspace, as a home folder may, so its rules do not apply
		v.rules = v.userRules
		v.ignored = false
	}
	return v
}

func (v view) inRepository(f *trees, git *node, worktree string) view {
	v.path = ""
	v.rules = v.userRules
	v.index = sync.OnceValue(func() []string { return f.trackedPaths(git, worktree) })
	return v.withRules(f.smallText(f.at(git, "info/exclude")))
}

func (v view) withRules(text string) view {
	base := ""
	if v.path != "" {
		base = v.path + "/"
	}
	v.rules = append(slices.Clip(v.rules), parseRules(base, text)...)
	return v
}

// enter returns the view inside a folder, given its .git and .gitignore. Either may be nil.
func (v view) enter(f *trees, git, gitignore *node) view {
	if git.is(folder) || git.is(file) && v.path != "" {
		v = v.inRepository(f, git, "")
	}
	return v.withRules(f.smallText(gitignore))
}

func (f *trees) smallText(n *node) string {
	if !n.is(file) || n.stamp.size > smallFile {
		return ""
	}
	return string(f.read(n))
}

func (v view) down(name string, isFolder bool) view {
	v.path = path.Join(v.path, name)
	v.newlyIgnored = !v.ignored && name != ".git" && ignores(v.rules, v.path, isFolder)
	v.ignored = v.ignored || v.newlyIgnored
	return v
}

// tracked reports whether the index has this path, or one below it.
func (v view) tracked() bool {
	if v.index == nil {
		return false
	}
	paths := v.index()
	if _, found := slices.BinarySearch(paths, v.path); found {
		return true
	}
	i, _ := slices.BinarySearch(paths, v.path+"/")
	return i < len(paths) && strings.HasPrefix(paths[i], v.path+"/")
}

// hidden reports whether git would say nothing of this path.
func (v view) hidden() bool { return v.ignored && !v.tracked() }

// A viewer gives the views of paths in one tree of a location.
type viewer struct {
	*trees
	work   *node
	inside map[string]view // by folder
}

func (f *trees) viewer(where location, root *node) *viewer {
	work := f.at(root, workName)
	top := f.outerView(where, f.at(root, gitName)).enter(f, f.at(work, ".git"), f.at(work, ".gitignore"))
	return &viewer{f, work, map[string]view{".": top}}
}

// at returns the view of a path, which is relative to the workspace.
func (w *viewer) at(name string) view {
	n := w.trees.at(w.work, name)
	return w.in(path.Dir(name)).down(path.Base(name), n.isAnyFolder())
}

func (w *viewer) in(dir string) view {
	v, known := w.inside[dir]
	if !known {
		n := w.trees.at(w.work, dir)
		v = w.in(path.Dir(dir)).down(path.Base(dir), true).enter(w.trees, w.trees.at(n, ".git"), w.trees.at(n, ".gitignore"))
		w.inside[dir] = v
	}
	return v
}

// userExcludes returns the rules of the user's core.excludesFile. It starts git only if a setting may name one.
func userExcludes() string {
	home, _ := os.UserHomeDir()
	config := os.Getenv("XDG_CONFIG_HOME")
	if config == "" {
		config = filepath.Join(home, ".config")
	}
	settings := readSmall(filepath.Join(home, ".gitconfig")) + readSmall(filepath.Join(config, "git/config")) + readSmall(os.Getenv("GIT_CONFIG_GLOBAL"))
	settings = strings.ToLower(settings)
	if strings.Contains(settings, "excludesfile") || strings.Contains(settings, "[include]") {
		ctx, cancel := context.WithTimeout(context.Background(), gitPatience)
		defer cancel()
		cmd := exec.CommandContext(ctx, "git", "config", "--global", "--includes", "--path", "core.excludesFile")
		cmd.Dir = "/" // and not the workspace, whose settings an agent may have written
		if named, err := cmd.Output(); err == nil {
			return readSmall(strings.TrimSuffix(string(named), "\n"))
		}
	}
	return readSmall(filepath.Join(config, "git/ignore"))
}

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
