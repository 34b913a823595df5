package toolhome

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Fence is what [Move] needs to know of the process's fence.
type Fence struct {
	Readable, Writable func(path string) bool
	// Sifted, unless nil, reports whether a folder is hidden except for the parts that belong to tools.
	Sifted func(path string) bool
	Online bool
	// Private is a writable folder for the homes that move.
	Private string
	// Warm fills each private home from the user's own, when it is first made.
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
			m.set(h.variable, dir) // pin a cache that is writable, or it would move along with XDG_CACHE_HOME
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

// projectHas reports whether a file is in the workdir, in a folder directly in it, or in a folder above it.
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

// set sets a variable, and removes its upper-case form, which npm and pnpm would read too.
func (m mover) set(variable, value string) {
	delete(m.vars, strings.ToUpper(variable))
	m.vars[variable] = value
}

func (m mover) private(variable string) string {
	return filepath.Join(m.Private, strings.ToLower(variable))
}

// warm fills a private home under a temporary name and then renames it, so that no process finds it
// half full. If anything fails, the tool starts with less, or with nothing.
func (m mover) warm(h home, from, to string) {
	w := &warmer{mover: m, from: from}
	if _, err := os.Lstat(to); err == nil {
		h.warm(w) // it is filled already, but warming also sets variables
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

// moveGoModules gives go a private module cache, so that it can fetch a module. The user's own cache then serves as
// the first proxy, so nothing is downloaded twice. Offline, and with private modules, a new cache could not be filled,
// so go keeps using the user's, read-only.
func (m mover) moveGoModules() {
	modules := m.finder.found["GOMODCACHE"]
	if !m.Writable(modules) {
		isNew := m.vars["GOMODCACHE"] == "" && !m.has(modules)
		if !isNew && !m.proxyGoModules(modules) {
			return
		}
		modules = m.private("GOMODCACHE")
		m.vars["GOMODCACHE"] = modules
		// go makes modules read-only by default, and then the scratch folder could not be removed.
		m.vars["GOFLAGS"] = strings.TrimSpace(m.goSetting("GOFLAGS") + " -modcacherw")
	}
	if !m.Writable(m.finder.found["GOPATH"]) {
		m.vars["GOPATH"] = m.private("GOPATH") // go keeps the state of the checksum database there
		m.vars["GOMODCACHE"] = modules
	}
}

// proxyGoModules makes a cache of modules the first proxy, if go would ask that for all of them.
func (m mover) proxyGoModules(modules string) bool {
	proxies := m.goSetting("GOPROXY")
	if !m.Online || proxies == "" || proxies == "off" || m.goSetting("GOPRIVATE")+m.goSetting("GONOPROXY") != "" {
		return false
	}
	escape := strings.NewReplacer("%", "%25", "#", "%23", "?", "%3F", ",", "%2C", "|", "%7C")
	m.vars["GOPROXY"] = "file://" + escape.Replace(filepath.Join(modules, "cache", "download")) + "|" + proxies
	return true
}

// goSetting looks a name up as go does: in the environment, in what `go env -w`
// wrote, and in the toolchain's defaults.
func (m mover) goSetting(name string) string {
	if value := cmp.Or(m.vars[name], m.finder.read(setting{"$GOENV", name})); value != "" {
		return value
	}
	for _, dir := range filepath.SplitList(m.vars["PATH"]) {
		if program, err := filepath.EvalSymlinks(filepath.Join(dir, "go")); err == nil {
			return m.finder.read(setting{filepath.Join(program, "..", "..", "go.env"), name})
		}
	}
	return ""
}

// The variables that name pnpm's store, since pnpm 11 and before it.
const (
	pnpmStore    = "pnpm_config_store_dir"
	oldPnpmStore = "npm_config_store_dir"
)

// placePnpmStore always names pnpm's store in a variable, even if the usual one is writable. Left to itself, pnpm
// skips a store that it cannot hard-link from, as in a layer, and then refuses the node_modules that was installed
// from that store.
func (m mover) placePnpmStore() {
	workdir := m.vars["PWD"]
	project := func(file, key string) string {
		return m.finder.read(setting{filepath.Join(workdir, file), key})
	}
	store := cmp.Or(m.finder.found[oldPnpmStore], m.finder.found[pnpmStore])
	if chosen := cmp.Or(project("pnpm-workspace.yaml", "storeDir"), project(".npmrc", "store-dir")); chosen != "" {
		store = cmp.Or(m.finder.expand(chosen), filepath.Join(workdir, chosen))
	} else if used := project("node_modules/.modules.yaml", "storeDir"); filepath.IsAbs(used) {
		store = filepath.Dir(used) // the last name is the version of the store's format
	}
	isOld := exists(filepath.Join(store, "v3")) || exists(filepath.Join(store, "v10"))
	if !m.Writable(store) {
		store = m.private(pnpmStore)
		// node_modules must then be installed again, and nobody is there to agree to that.
		m.vars["pnpm_config_confirm_modules_purge"] = "false"
	}
	m.set(pnpmStore, store)
	if isOld && exists(filepath.Join(workdir, "pnpm-lock.yaml")) { // npm warns of this variable
		m.set(oldPnpmStore, store)
	}
}
