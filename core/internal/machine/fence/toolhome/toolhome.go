// Package toolhome knows where toolchains keep their caches and installs.
//
// A fence lays a private layer over each of those folders. Where it cannot, [Move]
// leads the tool to a private folder instead. docs/reference/tools.md has the user's view.
package toolhome

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"hmz.local/core/internal/machine/fence/facts"
	"hmz.local/core/internal/machine/fence/safefile"
)

// Vars are the variables of a process.
type Vars map[string]string

// Parse reads NAME=VALUE entries. Of two with one name, the later counts.
func Parse(env []string) Vars {
	vars := make(Vars, len(env))
	for _, entry := range env {
		if name, value, ok := strings.Cut(entry, "="); ok {
			vars[name] = value
		}
	}
	return vars
}

// javaHome starts a path in the home as Java knows it, which may not be HOME.
const javaHome = "$user.home"

// A Finder finds the folders that tools use under some variables. They need not exist.
type Finder struct {
	vars     Vars
	found    map[string]string // by variable
	settings map[string]string // the text of each file that was read
	disk     *facts.Log        // may be nil
}

// NewFinder returns a finder for a process with these variables.
func NewFinder(vars Vars) *Finder { return NewLoggedFinder(vars, nil) }

// NewLoggedFinder is [NewFinder] for one that looks at the disk through a log.
func NewLoggedFinder(vars Vars, disk *facts.Log) *Finder {
	f := &Finder{vars: vars, disk: disk, found: make(map[string]string, len(homes)), settings: map[string]string{}}
	f.found["XDG_CONFIG_HOME"] = cmp.Or(vars["XDG_CONFIG_HOME"], f.expand("~/.config"))
	f.found["GOENV"] = cmp.Or(vars["GOENV"], f.expand("$XDG_CONFIG_HOME/go/env"))
	for _, h := range homes {
		f.found[h.variable] = f.find(h)
	}
	return f
}

// Folders returns the folders that tools expect to write, for work in workdir.
func (f *Finder) Folders(workdir string) []string {
	dirs := f.expandAll(otherFolders)
	for _, h := range homes {
		dirs = append(dirs, f.found[h.variable])
	}
	dirs = append(dirs, filepath.SplitList(f.vars["GOPATH"])...)
	// pnpm keeps a store at the top of each file system that has a project.
	for dir := filepath.Dir(workdir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		dirs = append(dirs, filepath.Join(dir, ".pnpm-store"))
	}
	return slices.DeleteFunc(dirs, func(dir string) bool { return !filepath.IsAbs(dir) })
}

// Daemons returns the folders through which a tool would find a daemon of the user's.
func (f *Finder) Daemons() []string { return f.expandAll(daemonFolders) }

// Credentials returns the files and folders in which tools keep the user's keys.
func (f *Finder) Credentials() []string { return f.expandAll(credentials) }

// find returns a home's folder, or "" if it has none.
func (f *Finder) find(h home) string {
	named := f.vars[h.variable]
	switch {
	case h.variable == "GOPATH":
		named, _, _ = strings.Cut(named, ":")
	case h.variable == mavenRepository:
		named = javaProperty(f.vars["MAVEN_OPTS"], mavenRepository)
	case strings.Contains(h.variable, "_config_"): // npm and pnpm take either case
		named = cmp.Or(named, f.vars[strings.ToUpper(h.variable)])
	}
	if named != "" {
		return named
	}
	if set := f.expand(f.read(h.setting)); set != "" {
		return set
	}
	return f.expand(h.usual)
}

func (f *Finder) expandAll(paths []string) (expanded []string) {
	for _, path := range paths {
		if path := f.expand(path); path != "" {
			expanded = append(expanded, path)
		}
	}
	return expanded
}

// expand replaces a leading ~ or variable. It returns "" unless that gives an absolute path.
func (f *Finder) expand(path string) string {
	first, rest, _ := strings.Cut(path, "/")
	switch {
	case first == javaHome || first == "${user.home}":
		first = f.javaHomeWith(rest)
	case first == "~" || first == "$HOME" || first == "${HOME}":
		first = f.vars["HOME"]
	case strings.HasPrefix(first, "$"):
		first = f.found[first[1:]]
	case filepath.IsAbs(path):
		first = "/"
	}
	if !filepath.IsAbs(first) {
		return ""
	}
	return filepath.Join(first, rest)
}

// javaHomeWith returns the home that holds the first folder of path. Java takes its
// home from the list of users, which in a container often differs from HOME.
func (f *Finder) javaHomeWith(path string) string {
	listed, own := listedHome(), f.vars["HOME"]
	if listed == "" || listed == own {
		return own
	}
	folder, _, _ := strings.Cut(path, "/")
	key := javaHome + "/" + folder
	if _, known := f.found[key]; !known {
		f.found[key] = facts.Ask(f.disk, func() string {
			if exists(filepath.Join(listed, folder)) && !exists(filepath.Join(own, folder)) {
				return listed
			}
			return own
		})
	}
	return f.found[key]
}

// listedHome returns this user's home in the list of users, or "".
var listedHome = sync.OnceValue(func() string {
	account, err := user.LookupId(strconv.Itoa(os.Geteuid()))
	if err != nil {
		return ""
	}
	return account.HomeDir
})

// read returns a setting's value, or "".
func (f *Finder) read(s setting) string {
	file := f.expand(s.file)
	text, known := f.settings[file]
	if !known && file != "" {
		text = string(f.disk.Read(file, func() []byte { return safefile.Whole(file, 0, maxSettings) }))
		f.settings[file] = text
	}
	return valueOf(text, s.key)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

const maxSettings = 4 << 20

// valueOf returns the value on the last line that sets key, in INI, TOML, YAML, JSON or XML.
// The key of an XML element starts with "<". Sections and nesting are not told apart.
func valueOf(text, key string) (value string) {
	if key == "" || !strings.Contains(text, key) {
		return ""
	}
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		rest, found := strings.CutPrefix(strings.TrimLeft(line, " \t\""), key)
		rest = strings.TrimLeft(rest, " \t\"")
		if found && strings.IndexAny(rest, "=:>") == 0 {
			value = firstValue(strings.TrimSpace(rest[1:]))
		}
	}
	return value
}

// firstValue drops the quotes round a value, and a comment or a closing tag after it.
func firstValue(text string) string {
	for _, quote := range []string{`"`, `'`} {
		if inner, quoted := strings.CutPrefix(text, quote); quoted {
			value, _, _ := strings.Cut(inner, quote)
			return value
		}
	}
	text, _, _ = strings.Cut(text, " #")
	text, _, _ = strings.Cut(text, "</")
	return strings.TrimSpace(text)
}

// javaProperty returns what the last -Dname= among options sets.
func javaProperty(options, name string) (value string) {
	for option := range strings.FieldsSeq(options) {
		if set, found := strings.CutPrefix(option, "-D"+name+"="); found {
			value = set
		}
	}
	return value
}
