// Package fence confines a process and all that it starts to a [Policy].
// docs/security.md says what that protects, and what it does not.
package fence

import (
	"path/filepath"
	"strings"

	"hmz.local/core/internal/machine/fence/toolhome"
)

// An Access is what may be done at a path and below it.
type Access string

// The accesses.
const (
	Hidden Access = "none"
	Read   Access = "read" // read, list and run
	Write  Access = "write"
	// Layered can be written, but what is written lands in a private layer and not
	// in the folder itself. It needs namespaces.
	Layered Access = "layer"
)

// Writable reports whether a program finds that it can write.
func (a Access) Writable() bool { return a == Write || a == Layered }

// A Rule gives a file, or a folder and all in it, an access.
type Rule struct {
	Path   string `json:"path"` // absolute, with links resolved; it need not exist
	Access Access `json:"access"`
	Why    string `json:"why,omitempty"` // for a person
	// Hardening marks a rule that narrows what a level allows. If it cannot be
	// held, that is a gap to announce. For any other rule it is a refusal.
	Hardening bool `json:"hardening,omitempty"`
	// From is the folder that stands in for a [Layered] path, or the file for one that is read.
	From string `json:"from,omitempty"`
	// Empty marks a layer that shows nothing of the user's folder.
	Empty bool `json:"empty,omitempty"`
	// Listable marks a hidden folder that has windows to what is shown. Where no mount
	// hides it, its names can be listed, since programs list the folders above their own.
	Listable bool `json:"listable,omitempty"`
	// Absent marks a layered folder that the user does not have. The fence makes room for it.
	Absent bool `json:"absent,omitempty"`
}

// A Policy is all that a fenced process may touch.
type Policy struct {
	// Of the Rules that cover a path the deepest decides, and of two as deep the
	// later. A path that none covers is hidden.
	Rules  []Rule `json:"rules"`
	Online bool   `json:"online"`
	// Hosts stay reachable offline: host (ports 443 and 80), host:port or *.suffix.
	Hosts []string `json:"hosts,omitempty"`
	// Scratch is a writable folder for TMPDIR, and for caches that would otherwise not be.
	Scratch string `json:"tmp"`
	// Grafts come from [Policy.With], and need namespaces.
	Grafts []Graft `json:"grafts,omitempty"`
	// Links are the user's links that a mount covers, and that lead to what is shown.
	Links []Link `json:"links,omitempty"`
	// StandIns replace the files of tools' settings that hold credentials, where no mount can.
	StandIns []toolhome.StandIn `json:"stand_ins,omitempty"`
	// Stripped are the user's files of settings whose credentials the fence leaves out.
	Stripped []toolhome.File `json:"-"`
	// LoginScript, unless "", gives a login shell back the PATH that its hidden profile would have set.
	LoginScript string `json:"login_script,omitempty"`
	// GitConfig are settings that every git in the fence gets, over its own.
	GitConfig []GitSetting `json:"git_config,omitempty"`
	GitFiles  GitFiles     `json:"git_files,omitzero"`
	// ToolHomes is a writable folder for the homes of tools that cannot be written in place.
	// They are warmed from the user's own. If it is "", they start empty in Scratch.
	ToolHomes string `json:"tool_homes,omitempty"`
}

// A Link is a symbolic one.
type Link struct {
	At string `json:"at"`
	To string `json:"to"`
}

// A GitSetting is one of git's keys, such as commit.gpgSign, with its value.
type GitSetting struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// RuleFor returns the rule that decides an absolute path without links.
func (p Policy) RuleFor(path string) Rule {
	decides := Rule{Access: Hidden, Why: "no rule covers it"}
	path = filepath.Clean(path)
	for _, rule := range p.Rules {
		if len(rule.Path) >= len(decides.Path) && strings.HasPrefix(path, rule.Path) && Within(path, rule.Path) {
			decides = rule
		}
	}
	return decides
}

// Within reports whether path is dir, or lies under it.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(filepath.Clean(path), strings.TrimSuffix(dir, "/"))
	return ok && (rest == "" || rest[0] == '/')
}
