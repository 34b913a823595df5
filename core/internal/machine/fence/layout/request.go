// Package layout turns what a process is granted and what it needs into a [fence.Policy], by looking
// at the machine that it will run on. resolve, in plan.go, lists the steps in order.
package layout

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/machine/fence/facts"
	"hmz.local/sdk/plugin"
)

// A Request asks for one process's fence. It is plain data, and its paths are
// those of the machine that resolves it.
type Request struct {
	Grant   grant.Grant `json:"grant"`
	Extra   grant.Grant `json:"extra,omitzero"` // the exceptions in the user's settings
	Workdir string      `json:"workdir"`
	// Trees are the folders that the run works in. Written are the other folders that some role of the run may write. An
	// agent could have made any link in either, so none of those links is followed. Workdir is always a tree.
	Trees   []string `json:"trees,omitempty"`
	Written []string `json:"written,omitempty"`
	// Derived is the folder of the clones, scratch folders and worktrees made from Workdir.
	Derived string `json:"derived,omitempty"`
	// Copy is the side folder of the clone or worktree that Workdir lies in, or "".
	Copy string `json:"copy,omitempty"`
	// Private are paths to hide, and Fixed those to keep read-only, wherever they lie.
	Private []string `json:"private,omitempty"`
	Fixed   []string `json:"fixed,omitempty"`
	// FlowHome, unless "", names the home of a flow that keeps data in files. Its runner and its commands can use that
	// home, and hmz's folder in a project is writable, but for what hmz obeys in it.
	FlowHome string `json:"flow_home,omitempty"`
	// FlowFolder, unless "", is the folder of such a flow, which its commands can read. Scratches are the scratch
	// folders that it has made, which its agents and commands can use as far as they can use Workdir.
	FlowFolder string   `json:"flow_folder,omitempty"`
	Scratches  []string `json:"scratches,omitempty"`
	// Named are the paths that the user gave for the run, which user = "tools" shows.
	Named []string `json:"named,omitempty"`
	// Delegated says that another agent started the run. No process of it may start a run, and only hmz's own git may move a ref of the user's.
	Delegated bool `json:"delegated,omitempty"`
	// Env is the process's variables. A tool's setting that refers to one of them is not treated as a credential.
	Env []string `json:"-"`
	// Scratch, unless "", is the process's scratch folder. The caller then owns it, and removes it.
	Scratch string `json:"scratch,omitempty"`

	CLI       *CLI     `json:"cli,omitempty"`       // nil for a command
	Git       *Git     `json:"git,omitempty"`       // nil unless it is hmz's own git
	Runner    *Runner  `json:"runner,omitempty"`    // nil unless it is a flow's own process
	Installed []Places `json:"installed,omitempty"` // the places of every CLI that has an adapter
}

// Online reports whether the fence will leave the whole network open.
func (r Request) Online() bool { return r.Grant.Online == grant.All }

// Places say where a CLI keeps its files. Each entry is spelt as in the CLI's manifest.
type Places struct {
	Name        string              `json:"name"`
	Home        plugin.Home         `json:"home,omitzero"`
	Credentials []string            `json:"credentials,omitempty"`
	Config      []string            `json:"config,omitempty"`
	Rewrites    map[string][]string `json:"rewrites,omitempty"`
	Restores    []string            `json:"restores,omitempty"`
	// SharedConfig counts as Config on a machine that has Command on its PATH.
	SharedConfig []string `json:"shared_config,omitempty"`
	Command      string   `json:"command,omitempty"`
}

// guarded returns the entries that no agent may change on this machine.
func (p Places) guarded(disk *facts.Log) []string {
	if len(p.SharedConfig) == 0 {
		return p.Config
	}
	isInstalled := func() bool {
		_, err := exec.LookPath(p.Command)
		return err == nil
	}
	if !facts.Ask(disk, isInstalled) {
		return p.Config
	}
	return slices.Concat(p.Config, p.SharedConfig)
}

// In returns the places for an account whose home is dir. They leave out the user's own sign-in, which
// that account may not read.
func (p Places) In(dir string) Places {
	p.Home = plugin.Home{Default: dir}
	p.Credentials = slices.DeleteFunc(slices.Clone(p.Credentials), func(entry string) bool { return !strings.HasPrefix(entry, "home/") })
	return p
}

// A CLI is what an agent's program needs, whatever its grant.
type CLI struct {
	Places
	Program string   `json:"program"`
	State   []string `json:"state,omitempty"`
	Reads   []string `json:"reads,omitempty"`
	Hosts   []string `json:"hosts,omitempty"`
	// Substitutes gives, for a file of its settings, a copy without keys that is shown in its place. That needs namespaces.
	Substitutes map[string]string `json:"substitutes,omitempty"`
	// NeedsHost says that the CLI does not use the gateway, so it can reach a model only through one of Hosts.
	NeedsHost bool `json:"-"`
}

// Git is what one of hmz's git commands needs beside the repository's git folder.
type Git struct {
	Files    bool   `json:"files,omitempty"`    // the command writes the worktree's files
	Worktree string `json:"worktree,omitempty"` // the command adds or removes the worktree at this path
}

// Home returns the folder where a CLI keeps its state, or "" if it has none. A
// relative one is taken under workdir, as the CLI itself would.
func Home(home plugin.Home, workdir string) string { return HomeUnder(home, workdir, os.Getenv) }

// HomeUnder is [Home] with the variables of any machine.
func HomeUnder(home plugin.Home, workdir string, getenv func(string) string) string {
	dir := home.Default
	if set := getenv(home.Env); set != "" {
		dir = filepath.Join(set, home.Sub)
	}
	if dir == "" {
		return ""
	}
	if rest, inHome := strings.CutPrefix(dir, "~/"); inHome && getenv("HOME") != "" {
		return filepath.Join(getenv("HOME"), rest)
	}
	return absolute(dir, workdir)
}

// locate returns the path of a manifest's entry, which starts with home/, user/, config/ or work/. Any
// other entry is a path as a user would write it.
func (p Places) locate(entry, workdir string) string {
	switch base, rest, _ := strings.Cut(entry, "/"); base {
	case "home":
		return filepath.Join(Home(p.Home, workdir), rest)
	case "user":
		return absolute("~/"+rest, workdir)
	case "config":
		return absolute(filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), "~/.config"), rest), workdir)
	case "work":
		return filepath.Join(workdir, rest)
	}
	return absolute(entry, workdir)
}

// absolute reads ~ as the home, and a relative path as from dir.
func absolute(path, dir string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return filepath.Join(cmp.Or(os.Getenv("HOME"), "/nonexistent"), path[1:])
	}
	if !filepath.IsAbs(path) {
		return filepath.Join(dir, path)
	}
	return filepath.Clean(path)
}
