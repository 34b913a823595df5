package toolhome

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Fence is what [Move] needs to know of the process's.
type Fence struct {
	Readable, Writable func(path string) bool
	// Sifted, unless nil, reports a folder of which only the tools' own parts can be read.
	Sifted func(path string) bool
	Online bool
	// Private is a writable folder for the homes that move.
	Private string
	// Warm has them filled from the user's own, the first time.
	Warm bool
	// StandIns replace the files of settings that the process cannot read.
	StandIns []StandIn
}

// A mover changes the variables of one process.
type mover struct {
	Fence
	vars   Vars
	finder *Finder
}

// Move changes vars so that each tool whose home the fence does not let it write has a private one.
func Move(vars Vars, fence Fence) {
	m := mover{Fence: fence, vars: vars, finder: NewFinder(vars)}
	cacheMoves := !m.Writable(m.finder.found["XDG_CACHE_HOME"])
	for _, h := range homes {
		dir := m.finder.found[h.variable]
		switch {
		case h.move == byOwnRules, h.move == ifNamedAndMissing && vars[h.variable] == "":
		case !m.Writable(dir):
			if m.mayMove(h, dir) {
				m.move(h, dir)
			}
		case cacheMoves && h.move == always:
			m.set(h.variable, dir) // a cache that can be written must not follow the others
		}
	}
	m.moveGoModules()
	m.placePnpmStore()
	for _, standIn := range m.StandIns {
		m.leadTo(standIn)
	}
}

func (m mover) mayMove(h home, dir string) bool {
	switch h.move {
	case always:
		return true
	case ifNamedAndMissing:
		return m.reaches(dir) && !exists(dir)
	default:
		return !m.has(dir) || slices.ContainsFunc(h.marks, m.projectHas)
	}
}

// has reports whether the process will find something at path.
func (m mover) has(path string) bool { return exists(path) && m.reaches(path) }

func (m mover) reaches(path string) bool {
	return m.Readable(path) || m.Sifted != nil && m.Sifted(path)
}

// projectHas looks in the workdir, the folders in it and those above it.
func (m mover) projectHas(name string) bool {
	workdir := m.vars["PWD"]
	if !filepath.IsAbs(workdir) {
		return false
	}
	for dir := workdir; dir != "/"; dir = filepath.Dir(dir) {
		if exists(filepath.Join(dir, name)) {
			return true
		}
	}
	return len(glob(workdir, "*/"+name)) > 0
}

func (m mover) move(h home, from string) {
	to := m.private(h.variable)
	if h.announce != nil {
		h.announce(m.vars, to)
	} else {
		m.set(h.variable, to)
	}
	if h.warm != nil && m.Warm && m.has(from) {
		m.warm(h, from, to)
	}
}

// set also replaces the variable in upper case, where npm and pnpm would read that too.
func (m mover) set(variable, value string) {
	delete(m.vars, strings.ToUpper(variable))
	m.vars[variable] = value
}

func (m mover) private(variable string) string {
	return filepath.Join(m.Private, strings.ToLower(variable))
}

// warm fills the folder under another name first, so that no process finds it half
// full. If anything fails, the tool starts with less or with nothing.
func (m mover) warm(h home, from, to string) {
	w := &warmer{mover: m, from: from}
	if _, err := os.Lstat(to); err == nil {
		h.warm(w) // for the variables that it sets
		return
	}
	// Agents write this folder, so no link of theirs may lead out of it.
	root, err := os.OpenRoot(m.Private)
	if err != nil {
		return
	}
	defer root.Close()
	draft := draftName()
	if err := root.Mkdir(draft, 0o700); err != nil {
		return
	}
	if w.to, err = root.OpenRoot(draft); err != nil {
		return
	}
	defer w.to.Close()
	h.warm(w)
	if err := root.Rename(draft, filepath.Base(to)); err != nil {
		_ = root.RemoveAll(draft) // another process was quicker
	}
}
