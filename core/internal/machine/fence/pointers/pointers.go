// Package pointers finds what a project points at outside its own folder: the targets
// of its links, and the packages that its manifests take from a path.
//
// Agents write projects, so a pointer is believed only if the [Ledger] had it before any agent worked there.
package pointers

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/mod/modfile"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/safefile"
)

// A Pointer leads out of a project.
type Pointer struct {
	From string `json:"from"` // the link or the manifest, relative to the project
	To   string `json:"to"`   // absolute, with no link in it
}

// mostEntries bounds the search of a project.
const mostEntries = 300_000

// A search goes through one project, its upper folders first.
type search struct {
	top   string
	found []Pointer
	// recorded returns the pointers of a folder in the project, if those are known already.
	recorded func(dir string) ([]Pointer, bool)
}

func (s *search) run() []Pointer {
	seen := 0
	for queue := []string{s.top}; len(queue) > 0 && seen < mostEntries; queue = queue[1:] {
		dir := queue[0]
		if known, isRecorded := s.recorded(dir); isRecorded {
			for _, pointer := range known {
				s.add(filepath.Join(dir, pointer.From), pointer.To)
			}
			continue
		}
		entries, _ := os.ReadDir(dir) // what cannot be listed points at nothing
		seen += len(entries)
		for _, entry := range entries {
			if entry.IsDir() && isSearched(dir, entry.Name()) {
				queue = append(queue, filepath.Join(dir, entry.Name()))
			}
			s.look(dir, entry)
		}
	}
	s.read(filepath.Join(s.top, ".git", alternates))
	return s.found
}

// isSearched reports whether the search enters a folder. It skips git's own files and the insides of
// installed packages.
func isSearched(dir, name string) bool {
	switch {
	case name == ".git", name == "__pycache__", filepath.Base(dir) == "site-packages":
		return false
	case filepath.Base(dir) == "node_modules":
		return name[0] == '@'
	default:
		return filepath.Base(filepath.Dir(dir)) != "node_modules"
	}
}

func (s *search) look(dir string, entry fs.DirEntry) {
	if entry.Type() == fs.ModeSymlink || entry.Type().IsRegular() && formatOf(entry.Name()) != nil {
		s.read(filepath.Join(dir, entry.Name()))
	}
}

func (s *search) read(file string) {
	for _, target := range Targets(file) {
		s.add(file, target)
	}
}

func (s *search) add(file, target string) {
	from, err := filepath.Rel(s.top, file)
	pointer := Pointer{from, target}
	if err == nil && !fence.Within(target, s.top) && !slices.Contains(s.found, pointer) {
		s.found = append(s.found, pointer)
	}
}

// AtTop returns the pointers among a folder's own entries, believed or not.
func AtTop(dir string) []Pointer {
	s := &search{top: dir}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		s.look(dir, entry)
	}
	return s.found
}

// Targets returns what a link or a manifest points at now.
func Targets(file string) (targets []string) {
	info, err := os.Lstat(file)
	if err != nil {
		return nil
	}
	if info.Mode().Type() == fs.ModeSymlink {
		return []string{followed(file)}
	}
	format := formatOf(filepath.Base(file))
	if format == nil || !info.Mode().IsRegular() {
		return nil
	}
	for _, path := range format.paths(file, safefile.Start(file, safefile.NoFollow, maxManifest)) {
		if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
			path = filepath.Join(os.Getenv("HOME"), rest)
		} else if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(file), path)
		}
		path = fence.Resolved(path)
		if format.fits(path) {
			targets = append(targets, path)
		}
	}
	return targets
}

// followed returns where a link leads, even if nothing is there yet.
func followed(link string) string {
	if target, err := filepath.EvalSymlinks(link); err == nil {
		return target
	}
	target, _ := os.Readlink(link) // if the link has just been deleted, the result is its folder
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(link), target)
	}
	return fence.Resolved(filepath.Clean(target))
}

// alternates is the file in which git names the objects that a repository borrows.
const alternates = "objects/info/alternates"

// A format is a kind of manifest.
type format struct {
	names []string // patterns for the manifest's file name
	paths func(file string, text []byte) []string
	// marks are patterns of files, one of which a target must contain. So a line in go.mod can open only a
	// Go module, and not any folder.
	marks []string
}

var pythonMarks = []string{"pyproject.toml", "setup.py", "setup.cfg", "../pyproject.toml", "../setup.py"}

var formats = []format{
	{[]string{"go.mod"}, replacedModules, []string{"go.mod"}},
	{[]string{"go.work"}, usedModules, []string{"go.mod"}},
	{[]string{"package.json"}, matches(`"(?:file|link|portal):([^"]+)"`), []string{"package.json"}},
	{[]string{"Cargo.toml"}, matches(`\bpath\s*=\s*["']([^"']+)`), []string{"Cargo.toml"}},
	{[]string{"pyproject.toml", "Pipfile"}, matches(`(?:\bpath\s*=\s*["']|file://)([^"']+)`), pythonMarks},
	{[]string{"requirements*.txt", "*.pth", "*.egg-link"}, matches(`(?m)^(?:-e +|--editable[ =]|[\w-]+ *@ *)?(?:file://)?((?:\.\.|~)?/[^\s\[#;]*)`), pythonMarks},
	{[]string{"__editable__*finder.py"}, matches(`'(/[^']+)'`), []string{"__init__.py"}},
	{[]string{"Gemfile"}, matches(`\bpath(?::| *=>)? *["']([^"']+)`), []string{"*.gemspec"}},
	{[]string{"composer.json"}, matches(`"url"\s*:\s*"([./][^"]+)`), []string{"composer.json"}},
	{[]string{"pubspec.yaml", "mix.exs", "Package.swift"}, matches(`\bpath: *["']?([./][^\s"']+)`), []string{"pubspec.yaml", "mix.exs", "Package.swift"}},
	{[]string{"settings.gradle*"}, matches(`includeBuild[ (]*["']([^"']+)`), []string{"settings.gradle*", "build.gradle*"}},
	{[]string{"pom.xml"}, matches(`<(?:module|relativePath)>([^<]+?)(?:/pom\.xml)?<`), []string{"pom.xml"}},
	{[]string{"alternates"}, borrowedObjects, []string{"../HEAD"}},
}

func formatOf(name string) *format {
	for i := range formats {
		for _, pattern := range formats[i].names {
			before, after, isPattern := strings.Cut(pattern, "*")
			if name == pattern || isPattern && strings.HasPrefix(name, before) && strings.HasSuffix(name, after) {
				return &formats[i]
			}
		}
	}
	return nil
}

// fits reports whether path is a package of the format's kind, or the archive of one.
func (f *format) fits(path string) bool {
	if slices.Contains([]string{".tgz", ".whl"}, filepath.Ext(path)) {
		return true
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return false
	}
	quoted := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(path)
	return slices.ContainsFunc(f.marks, func(mark string) bool {
		found, _ := filepath.Glob(filepath.Join(quoted, mark)) // it fails only on a bad pattern
		return len(found) > 0
	})
}

// matches returns a reader of the paths that are the first group of a regular expression.
func matches(expression string) func(string, []byte) []string {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
	return func(_ string, text []byte) (paths []string) {
		for _, match := range compiled().FindAllSubmatch(text, -1) {
			paths = append(paths, string(match[1]))
		}
		return paths
	}
}

func replacedModules(file string, text []byte) []string {
	module, err := modfile.Parse(file, text, nil)
	if err != nil {
		return nil
	}
	return folders(module.Replace)
}

func usedModules(file string, text []byte) []string {
	work, err := modfile.ParseWork(file, text, nil)
	if err != nil {
		return nil
	}
	paths := folders(work.Replace)
	for _, use := range work.Use {
		paths = append(paths, use.Path)
	}
	return paths
}

func folders(replacements []*modfile.Replace) (paths []string) {
	for _, replacement := range replacements {
		if modfile.IsDirectoryPath(replacement.New.Path) {
			paths = append(paths, replacement.New.Path)
		}
	}
	return paths
}

func borrowedObjects(_ string, text []byte) (paths []string) {
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if filepath.Base(line) == "objects" {
			if !filepath.IsAbs(line) { // from the folder of objects, which is one above this file's
				line = filepath.Join("..", line)
			}
			paths = append(paths, line)
		}
	}
	return paths
}

// maxManifest is how much of a manifest is read.
const maxManifest = 1 << 20

// IsPackage reports whether a folder has a manifest, and so may point at others.
func IsPackage(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return formatOf(entry.Name()) != nil })
}
