package toolhome

import (
	"cmp"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/machine/fence/safefile"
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

// maxCopy bounds a file that is copied rather than linked.
const maxCopy = 64 << 20

// A warmer fills a private home from the user's own. What the tool never changes is
// linked, and stays read-only. What it does change is copied.
type warmer struct {
	mover
	from string
	to   *os.Root // nil if the home has been filled already
}

func draftName() string { return fmt.Sprint(".draft-", rand.Uint64()) }

func glob(dir, pattern string) []string {
	names, _ := fs.Glob(os.DirFS(dir), pattern) // it fails only on a bad pattern
	return names
}

func (w *warmer) link(patterns ...string) { w.each(patterns, w.linkFile) }
func (w *warmer) copy(patterns ...string) { w.each(patterns, w.copyFile) }

func (w *warmer) each(patterns []string, do func(name string)) {
	if w.to == nil {
		return
	}
	for _, pattern := range patterns {
		for _, name := range glob(w.from, pattern) {
			do(name)
		}
	}
}

// linkFile and copyFile ignore errors, since the tool fetches again whatever is missing.

func (w *warmer) linkFile(name string) {
	target := filepath.Join(w.from, name)
	for _, standIn := range w.StandIns {
		if standIn.Path == target {
			target = standIn.Copy
		}
	}
	if err := w.to.Symlink(target, name); err != nil {
		_ = w.to.MkdirAll(path.Dir(name), 0o700)
		_ = w.to.Symlink(target, name)
	}
}

func (w *warmer) copyFile(name string) {
	source := filepath.Join(w.from, name)
	if !w.Readable(source) {
		return
	}
	content := safefile.Whole(source, 0, maxCopy)
	if content == nil {
		return
	}
	_ = w.to.MkdirAll(path.Dir(name), 0o700)
	file, err := w.to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	if _, err := file.Write(content); err != nil {
		_ = w.to.Remove(name)
	}
}

// linkInstallsInCache links the things in ~/.cache that their tools would not fetch again by themselves.
func linkInstallsInCache(w *warmer) {
	w.link("ms-playwright/[^._]*", "ms-playwright-go/*", "Cypress/*", "pypoetry/virtualenvs/*", "huggingface/hub/*--*", "node-gyp/*")
}

func linkUVTools(w *warmer) { w.link("[^.]*") }

// copyPreCommitIndex copies only the index, which names each hook's environment by its absolute path.
func copyPreCommitIndex(w *warmer) { w.copy("db.db") }

func linkPackageManagers(w *warmer) {
	w.link("v1/*/*")
	w.copy("lastKnownGood.json")
}

func linkCrates(w *warmer) {
	w.link("bin/*", "registry/cache/*/*", "registry/src/*/*", "git/db/*", "git/checkouts/*/*")
	w.link("registry/index/*/.cache/[12]/*", "registry/index/*/.cache/*/*/*")
	w.copy("registry/index/*/config.json")
	// Link cargo's settings, unless they are in a .cargo above the workdir. cargo reads that by itself,
	// and would get each list in it twice.
	above, name := filepath.Split(w.from)
	if name != ".cargo" || !strings.HasPrefix(w.vars["PWD"]+"/", above) {
		w.link("config", "config.toml")
	}
}

// mavenRepository is Maven's property for its folder of artifacts. No variable names that.
const mavenRepository = "maven.repo.local"

func tellMaven(vars Vars, dir string) {
	vars["MAVEN_OPTS"] = strings.TrimSpace(vars["MAVEN_OPTS"] + " -D" + mavenRepository + "=" + dir)
}

// linkArtifacts links Maven's artifacts, but copies those that `mvn install` made, since it would replace them.
func linkArtifacts(w *warmer) {
	if w.to == nil {
		return
	}
	_ = fs.WalkDir(os.DirFS(w.from), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil //nolint:nilerr // Maven fetches what cannot be read
		}
		switch path.Ext(name) {
		case ".repositories", ".lastUpdated", ".sha1", ".md5", ".lock": // Maven's notes, which it writes again
		case ".xml", ".properties":
			w.copyFile(name)
		default:
			if exists(filepath.Join(w.from, name, "../../maven-metadata-local.xml")) {
				w.copyFile(name)
			} else {
				w.linkFile(name)
			}
		}
		return nil
	})
}

func linkGradle(w *warmer) {
	w.link("gradle.properties", "init.gradle*", "init.d/*", "jdks/*/*", "wrapper/dists/*/*/*.ok", "wrapper/dists/*/*/*/*")
	if caches := filepath.Join(w.from, "caches"); w.vars["GRADLE_RO_DEP_CACHE"] == "" && exists(filepath.Join(caches, "modules-2")) {
		w.vars["GRADLE_RO_DEP_CACHE"] = caches
	}
}

// linkMiseTrust links mise's list of trusted settings, and adds the workdir, since mise trusts by path and
// a copy has a new one. That is safe, because all that those settings run is in the fence.
func linkMiseTrust(w *warmer) {
	const trusted = "MISE_TRUSTED_CONFIG_PATHS"
	w.link("trusted-configs/*", "ignored-configs/*")
	w.vars[trusted] = strings.Trim(w.vars[trusted]+":"+w.vars["PWD"], ":")
}
