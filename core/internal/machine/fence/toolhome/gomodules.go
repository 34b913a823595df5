package toolhome

import (
	"cmp"
	"path/filepath"
	"strings"
)

// moveGoModules lets go fetch a module. The user's own cache of them then serves
// as the first proxy, so nothing is downloaded twice. It stays in use, read-only,
// where a new one could not be filled: offline, and with private modules.
func (m mover) moveGoModules() {
	modules := m.finder.found["GOMODCACHE"]
	if !m.Writable(modules) {
		isNew := m.vars["GOMODCACHE"] == "" && !m.has(modules)
		if !isNew && !m.proxyGoModules(modules) {
			return
		}
		modules = m.private("GOMODCACHE")
		m.vars["GOMODCACHE"] = modules
		// Or the scratch folder could not be removed.
		m.vars["GOFLAGS"] = strings.TrimSpace(m.goSetting("GOFLAGS") + " -modcacherw")
	}
	if !m.Writable(m.finder.found["GOPATH"]) {
		m.vars["GOPATH"] = m.private("GOPATH") // the checksum database keeps its place there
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
