package toolhome

import (
	"cmp"
	"path/filepath"
)

// The variables that name pnpm's store, since pnpm 11 and before it.
const (
	pnpmStore    = "pnpm_config_store_dir"
	oldPnpmStore = "npm_config_store_dir"
)

// placePnpmStore names the store even where it is writable. pnpm passes over a store
// that it cannot hard-link from, as in a layer, and then refuses the node_modules
// that was installed from it.
func (m mover) placePnpmStore() {
	workdir := m.vars["PWD"]
	project := func(file, key string) string {
		return m.finder.read(setting{filepath.Join(workdir, file), key})
	}
	store := cmp.Or(m.finder.found[oldPnpmStore], m.finder.found[pnpmStore])
	if chosen := cmp.Or(project("pnpm-workspace.yaml", "storeDir"), project(".npmrc", "store-dir")); chosen != "" {
		store = cmp.Or(m.finder.expand(chosen), filepath.Join(workdir, chosen))
	} else if used := project("node_modules/.modules.yaml", "storeDir"); filepath.IsAbs(used) {
		store = filepath.Dir(used) // less the version of its format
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
