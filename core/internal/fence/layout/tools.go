package layout

import (
	"os"
	"path/filepath"
)

// toolHomes are where tools keep their caches and installs, spelt as in a manifest.
var toolHomes = []string{
	"user/.cache", "user/.local/share", "user/.local/state",
	"user/go", "user/.cargo", "user/.rustup", "user/.m2", "user/.gradle",
	"user/.npm", "user/.pnpm-store", "user/.yarn", "user/.bun", "user/.deno", "user/.nvm", "user/.volta",
	"user/.pyenv", "user/.conda", "user/.virtualenvs", "user/.gem", "user/.bundle", "user/.rbenv", "user/.asdf", "user/.sdkman",
}

// toolHomeVariables move one of those.
var toolHomeVariables = []string{
	"XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "GOPATH", "GOCACHE", "GOMODCACHE", "CARGO_HOME", "RUSTUP_HOME",
	"GRADLE_USER_HOME", "npm_config_cache", "PNPM_HOME", "UV_CACHE_DIR", "PIP_CACHE_DIR",
}

// toolFolders returns the folders that tools expect to write. They need not exist.
func (p *planner) toolFolders() (dirs []string) {
	for _, entry := range toolHomes {
		dirs = append(dirs, Places{}.locate(entry, p.Workdir))
	}
	for _, name := range toolHomeVariables {
		for _, dir := range filepath.SplitList(os.Getenv(name)) {
			if filepath.IsAbs(dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}
