package pointers

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/mod/modfile"
)

// alternates is the file in which git names the objects that a repository borrows.
const alternates = "objects/info/alternates"

// A format is a kind of manifest.
type format struct {
	names []string // patterns
	paths func(file string, text []byte) []string
	// marks are patterns, of which a target must hold one. So a line in go.mod opens only a Go module.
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
		if line = strings.TrimSpace(line); filepath.Base(line) == "objects" {
			if !filepath.IsAbs(line) { // from the folder of objects, which is one above this file's
				line = filepath.Join("..", line)
			}
			paths = append(paths, line)
		}
	}
	return paths
}

// readManifest must not be held up by a pipe that an agent has just put in the file's place.
func readManifest(path string) []byte {
	const limit = 1 << 20
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, _ := io.ReadAll(io.LimitReader(file, limit))
	return text
}

// IsPackage reports whether a folder has a manifest, and so may point at others.
func IsPackage(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return formatOf(entry.Name()) != nil })
}
