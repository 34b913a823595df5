package fence

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"hmz.local/core/internal/machine/fence/toolhome"
)

type variables = toolhome.Vars

// LoginPath is the variable from which [Policy.LoginScript] takes the PATH.
const LoginPath = "HUMANIZE_LOGIN_PATH"

func (g GitFiles) standIn(vars variables) {
	for _, variable := range g.Variables {
		if vars[variable.Name] == variable.Old {
			vars[variable.Name] = variable.New
		}
	}
	if g.Bin != "" && vars["PATH"] != "" {
		vars["PATH"] = g.Bin + ":" + vars["PATH"]
	}
}

// Environ returns env as a fenced process gets it. Temporary files go to the scratch folder. A tool whose home cannot
// be written is pointed at a private one, which Environ fills. If proxy is a host:port, everything but the loopback is
// reached through it.
func (p Policy) Environ(env []string, proxy string) []string {
	return list(p.withSettings(p.withScratch(toolhome.Parse(env)), proxy))
}

// withScratch points temporary files and the homes of tools at folders that can be written.
func (p Policy) withScratch(vars variables) variables {
	if p.Scratch != "" {
		vars["TMPDIR"], vars["TMP"], vars["TEMP"] = p.Scratch, p.Scratch, p.Scratch
		p.Rules = p.changes()
		p.moveToolHomes(vars)
		p.moveTemporaryFiles(vars)
	}
	return vars
}

// withSettings adds the variables that follow from the policy alone.
func (p Policy) withSettings(vars variables, proxy string) variables {
	p.GitFiles.standIn(vars)
	addGitSettings(vars, p.GitConfig)
	if p.LoginScript != "" && vars["BASH_ENV"] == "" {
		vars["BASH_ENV"], vars[LoginPath] = p.LoginScript, vars["PATH"]
	}
	if proxy != "" {
		const loopback = "localhost,127.0.0.1,::1"
		url := "http://" + proxy
		for name, value := range (variables{"HTTPS_PROXY": url, "HTTP_PROXY": url, "ALL_PROXY": url, "NO_PROXY": loopback}) {
			vars[name], vars[strings.ToLower(name)] = value, value
		}
		vars["NODE_USE_ENV_PROXY"] = "1"
	}
	maps.Copy(vars, p.Variables) // only now, since tools' homes are found from the user's own HOME
	if os.Geteuid() == 0 {       // as root, tar fails if it cannot give files to their owners
		vars["TAR_OPTIONS"] = strings.TrimSpace("--no-same-owner " + vars["TAR_OPTIONS"])
	}
	return vars
}

func list(vars variables) []string {
	fenced := make([]string, 0, len(vars))
	for name, value := range vars {
		fenced = append(fenced, name+"="+value)
	}
	slices.Sort(fenced) // so that a command's output is the same each time
	return fenced
}

// addGitSettings puts settings after those that the variables already give git.
func addGitSettings(vars variables, settings []GitSetting) {
	count, _ := strconv.Atoi(vars["GIT_CONFIG_COUNT"]) // an unset variable counts as 0
	for _, setting := range settings {
		number := strconv.Itoa(count)
		vars["GIT_CONFIG_KEY_"+number] = setting.Key
		vars["GIT_CONFIG_VALUE_"+number] = setting.Value
		count++
		vars["GIT_CONFIG_COUNT"] = strconv.Itoa(count)
	}
}

// moveToolHomes gives a private home to each tool that could not write its own.
func (p Policy) moveToolHomes(vars variables) {
	private := cmp.Or(p.ToolHomes, filepath.Join(p.Scratch, "cache"))
	toolhome.Move(vars, toolhome.Fence{
		Readable: p.readable, Writable: p.writable, Sifted: p.sifted,
		Online: p.Online, Private: private, Warm: p.ToolHomes != "", StandIns: p.StandIns,
	})
	if Within(vars["XDG_CACHE_HOME"], private) { // a Node program that was packed by pkg unpacks its addons there
		vars["PKG_NATIVE_CACHE_PATH"] = p.Scratch
	}
}

// moveTemporaryFiles points the programs that do not read TMPDIR at the scratch folder.
func (p Policy) moveTemporaryFiles(vars variables) {
	if !p.writable("/tmp") { // the option goes first, so that the user's own choice wins
		vars["JAVA_TOOL_OPTIONS"] = strings.TrimSpace(`"-Djava.io.tmpdir=` + p.Scratch + `" ` + vars["JAVA_TOOL_OPTIONS"])
	}
	// pnpm and others keep their locks in XDG_RUNTIME_DIR, or else in /tmp. Leave the variable alone if a
	// path in that folder is granted, since a program may need it to find a socket there.
	runtime := Resolved(cmp.Or(vars["XDG_RUNTIME_DIR"], "/tmp"))
	granted := func(rule Rule) bool { return rule.Access == Write && Within(rule.Path, runtime) }
	if !p.writable(runtime) && (vars["XDG_RUNTIME_DIR"] == "" || !slices.ContainsFunc(p.Rules, granted)) {
		vars["XDG_RUNTIME_DIR"] = p.Scratch
	}
}

func (p Policy) readable(path string) bool {
	return filepath.IsAbs(path) && p.RuleFor(Resolved(path)).Access != Hidden
}

func (p Policy) sifted(path string) bool {
	return filepath.IsAbs(path) && p.RuleFor(Resolved(path)).Listable
}

// writable reports whether a tool can keep using path. A layer over a folder that the user lacks does
// not count, so that a new home gets the same variables on every kind of machine.
func (p Policy) writable(path string) bool {
	if !filepath.IsAbs(path) {
		return false
	}
	rule := p.RuleFor(Resolved(path))
	return rule.Access.Writable() && !rule.Absent
}
