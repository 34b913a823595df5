package fence

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

type variables map[string]string

// Environ returns env as a fenced process gets it: temporary files, and caches
// that could not be written, go to the scratch folder. If proxy is a host:port,
// all but the loopback is reached through it.
func (p Policy) Environ(env []string, proxy string) []string {
	vars := variables{}
	for _, entry := range env {
		if name, value, ok := strings.Cut(entry, "="); ok {
			vars[name] = value
		}
	}
	if p.Scratch != "" {
		vars["TMPDIR"], vars["TMP"], vars["TEMP"] = p.Scratch, p.Scratch, p.Scratch
		p.Rules = p.changes()
		p.moveCaches(vars)
		p.moveGoModules(vars)
	}
	vars.addGitSettings(p.GitConfig)
	if proxy != "" {
		const loopback = "localhost,127.0.0.1,::1"
		url := "http://" + proxy
		for name, value := range (variables{"HTTPS_PROXY": url, "HTTP_PROXY": url, "ALL_PROXY": url, "NO_PROXY": loopback}) {
			vars[name], vars[strings.ToLower(name)] = value, value
		}
		vars["NODE_USE_ENV_PROXY"] = "1"
	}
	if os.Geteuid() == 0 { // whose tar fails if it cannot give files away
		vars["TAR_OPTIONS"] = strings.TrimSpace("--no-same-owner " + vars["TAR_OPTIONS"])
	}
	fenced := make([]string, 0, len(vars))
	for name, value := range vars {
		fenced = append(fenced, name+"="+value)
	}
	slices.Sort(fenced) // so that a command's output is the same each time
	return fenced
}

// addGitSettings puts settings after those that the variables already give git.
func (vars variables) addGitSettings(settings []GitSetting) {
	count, _ := strconv.Atoi(vars["GIT_CONFIG_COUNT"]) // none is 0
	for _, setting := range settings {
		number := strconv.Itoa(count)
		vars["GIT_CONFIG_KEY_"+number] = setting.Key
		vars["GIT_CONFIG_VALUE_"+number] = setting.Value
		count++
		vars["GIT_CONFIG_COUNT"] = strconv.Itoa(count)
	}
}

func (p Policy) moveCaches(vars variables) {
	caches := cmp.Or(vars["XDG_CACHE_HOME"], filepath.Join(vars["HOME"], ".cache"))
	moved := !p.writable(caches)
	if moved { // where a Node program packed by pkg unpacks its addons
		vars["PKG_NATIVE_CACHE_PATH"] = p.Scratch
	}
	for name, usual := range (variables{
		"XDG_CACHE_HOME": caches, "npm_config_cache": filepath.Join(vars["HOME"], ".npm"),
		"UV_CACHE_DIR": filepath.Join(caches, "uv"), "PIP_CACHE_DIR": filepath.Join(caches, "pip"), "GOCACHE": filepath.Join(caches, "go-build"),
	}) {
		switch current := cmp.Or(vars[name], usual); {
		case !p.writable(current):
			vars[name] = p.cache(name)
		case moved: // a cache that was granted must not follow XDG_CACHE_HOME
			vars[name] = current
		}
	}
}

func (p Policy) cache(variable string) string {
	return filepath.Join(p.Scratch, "cache", strings.ToLower(variable))
}

func (p Policy) writable(path string) bool {
	return filepath.IsAbs(path) && p.RuleFor(Resolved(path)).Access.Writable()
}

// Resolved follows the links in as much of an absolute path as exists.
func Resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(Resolved(parent), filepath.Base(path))
	}
	return path
}
