// Package fence confines a process and all that it starts to a [Policy]. docs/reference/security.md says what
// that protects, and what it does not.
//
// On Linux the host calls [Start], and the new process calls [Enter]. That builds the fence from mounts in new
// namespaces, Landlock and seccomp, as far as [Probe] finds them. Package layout writes the policies.
//
// The namespaces are user, mount, PID and IPC, and network for an offline process. The folders above a read-only path
// cannot be renamed, so that .git cannot be swapped for a copy. Package sweep undoes what no mount can hold.
package fence

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/machine/fence/toolhome"
	"hmz.local/sdk/plugin/failure"
)

// An Access is what may be done at a path and below it.
type Access string

// The kinds of access.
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
	Why    string `json:"why,omitempty"` // the reason for the rule, in words for the user
	// Hardening marks a rule that narrows what a level of the grant allows. If a machine cannot enforce such a rule, hmz
	// warns and goes on. If it cannot enforce any other rule, hmz refuses to start the process.
	Hardening bool `json:"hardening,omitempty"`
	// From is what is shown at Path in place of the user's own: the overlay of a [Layered] folder, or a
	// substitute for a file that can be read.
	From string `json:"from,omitempty"`
	// Empty marks a layer that shows nothing of the user's folder.
	Empty bool `json:"empty,omitempty"`
	// Listable marks a hidden folder in which some paths are shown. On a machine that cannot cover it with
	// a mount, its names can be listed, because programs list the folders above their own.
	Listable bool `json:"listable,omitempty"`
	// Absent marks a layered folder that the user does not have. The fence makes a mount point for it.
	Absent bool `json:"absent,omitempty"`
}

// A Policy is all that a fenced process may touch.
type Policy struct {
	// Of the Rules that cover a path, the deepest decides; of two for the same path, the later. A path
	// that no rule covers is hidden.
	Rules  []Rule `json:"rules"`
	Online bool   `json:"online"`
	// Hosts stay reachable offline: host (ports 443 and 80), host:port or *.suffix.
	Hosts []string `json:"hosts,omitempty"`
	// Scratch is a writable folder for TMPDIR, and for caches whose usual folders cannot be written.
	Scratch string `json:"tmp"`
	// Grafts come from [Policy.With], and need namespaces.
	Grafts []Graft `json:"grafts,omitempty"`
	// Links are the user's symbolic links that lie in a covered folder and lead to something shown. The
	// fence makes them again.
	Links []Link `json:"links,omitempty"`
	// StandIns are copies of tools' settings without their credentials, for a machine that cannot mount
	// them over the originals.
	StandIns []toolhome.StandIn `json:"stand_ins,omitempty"`
	// Stripped are the user's files of settings whose credentials the fence leaves out.
	Stripped []toolhome.File `json:"-"`
	// LoginScript, unless "", gives a login shell back the PATH that its hidden profile would have set.
	LoginScript string `json:"login_script,omitempty"`
	// GitConfig are settings that every git in the fence gets, over its own.
	GitConfig []GitSetting `json:"git_config,omitempty"`
	GitFiles  GitFiles     `json:"git_files,omitzero"`
	// ToolHomes is a writable folder for the homes of tools that cannot be written in place. They are
	// filled from the user's own. If it is "", they start empty in Scratch.
	ToolHomes string `json:"tool_homes,omitempty"`
	// Variables replace the command's own.
	Variables map[string]string `json:"variables,omitempty"`
	// Annex, unless "", is a [Layered] folder in which more can be shown while the process runs.
	Annex string `json:"annex,omitempty"`
	// NoRuns gives the fence the mark [NoRuns].
	NoRuns bool `json:"no_runs,omitempty"`
}

// A Link is a symbolic link.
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

// WithinAny reports whether path is [Within] any of dirs.
func WithinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Within(path, dir) })
}

// Within reports whether path is dir, or lies under it.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(filepath.Clean(path), strings.TrimSuffix(dir, "/"))
	return ok && (rest == "" || rest[0] == '/')
}

// Resolved follows the links in as much of an absolute path as exists.
func Resolved(path string) string {
	if filepath.IsAbs(path) && filepath.Clean(path) == path && hasNoLink(path) {
		return path
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(Resolved(parent), filepath.Base(path))
	}
	return path
}

// GitFiles point git at rewritten copies of the user's settings, on a machine that cannot mount them
// over the originals.
type GitFiles struct {
	Variables []Replacement `json:"variables,omitempty"`
	// Bin is a folder to put first on PATH. It holds a wrapper of git that sets the variables again, for a
	// test suite that clears them.
	Bin string `json:"bin,omitempty"`
}

// A Replacement changes a variable from Old to New. If the command has set it to anything else, it stays.
type Replacement struct {
	Name string `json:"name"`
	Old  string `json:"old,omitempty"`
	New  string `json:"new"`
}

// Check returns an error for the first rule whose path or access is malformed.
func (p Policy) Check() error {
	for _, rule := range p.all() {
		if !filepath.IsAbs(rule.Path) || filepath.Clean(rule.Path) != rule.Path {
			return fmt.Errorf("%q is not a clean, absolute path", rule.Path)
		}
		if rule.Access == Layered && filepath.IsAbs(rule.From) {
			continue
		}
		if !slices.Contains([]Access{Hidden, Read, Write}, rule.Access) {
			return fmt.Errorf("%s has the access %q; use none, read or write", rule.Path, rule.Access)
		}
	}
	return nil
}

// all returns a copy of the rules, with one for the scratch folder.
func (p Policy) all() []Rule {
	if p.Scratch == "" {
		return slices.Clone(p.Rules)
	}
	return append(slices.Clip(p.Rules), Rule{Path: p.Scratch, Access: Write})
}

// changes returns the rules that give a path another access than the rules above it do. Outer rules come first.
func (p Policy) changes() []Rule {
	rules := p.all()
	slices.SortStableFunc(rules, func(a, b Rule) int { return cmp.Compare(a.Path, b.Path) })
	var kept []Rule
	accesses := make(map[string]Access, len(rules))
	above := func(path string) Access {
		for len(path) > 1 {
			path = path[:max(strings.LastIndexByte(path, '/'), 1)]
			if access, has := accesses[path]; has {
				return access
			}
		}
		return Hidden
	}
	for i, rule := range rules {
		overruled := i+1 < len(rules) && rules[i+1].Path == rule.Path
		if !overruled && (rule.From != "" || above(rule.Path) != rule.Access) {
			kept = append(kept, rule)
			accesses[rule.Path] = rule.Access
		}
	}
	return kept
}

// inWritable returns the rules that narrow a writable folder. Only a mount can enforce them, since
// what Landlock allows in a folder, it allows all the way down.
func (p Policy) inWritable() (narrow []Rule) {
	rules := p.changes()
	for _, rule := range rules {
		if rule.Access != Write && slices.ContainsFunc(rules, func(outer Rule) bool { return outer.Access == Write && Within(rule.Path, outer.Path) }) {
			narrow = append(narrow, rule)
		}
	}
	return narrow
}

// A Graft shows a file or a folder at another path, over whatever is there.
type Graft struct {
	From string `json:"from"`
	At   string `json:"at"` // need not exist
}

// A View is a detached mount of a folder, with the overlays at and below it. A fence attaches it at
// Path before it makes any other mount.
type View struct {
	Path string
	FD   int `json:"-"`
}

// Moved returns where a path is seen once the grafts are in place.
func (p Policy) Moved(path string) string {
	for _, g := range p.Grafts {
		if Within(path, g.From) {
			return g.At + filepath.Clean(path)[len(g.From):]
		}
	}
	return path
}

// Source returns where a path that is seen in the fence lies outside it.
func (p Policy) Source(path string) string {
	for _, g := range slices.Backward(p.Grafts) {
		if Within(path, g.At) {
			path = g.From + filepath.Clean(path)[len(g.At):]
		}
	}
	return path
}

// With returns p with a graft. The rules for the graft's source move along with it, and the rules for what it covers
// are dropped. It fails if the graft would cover the home, the scratch folder or a writable path.
func (p Policy) With(g Graft) (Policy, error) {
	g = Graft{Resolved(g.From), Resolved(g.At)}
	covered := func(what string) error {
		return failure.New(failure.Sandboxed, "the workdir %s would cover %s on the CLI's machine; work in a folder below it, or give the runtime affinity self", g.At, what)
	}
	if home := Resolved(os.Getenv("HOME")); filepath.IsAbs(home) && Within(home, g.At) {
		return p, covered("the home")
	}
	if p.Scratch != "" && Within(p.Scratch, g.At) {
		return p, covered("the temporary files")
	}
	old := p.Rules
	p.Rules = nil
	p.Grafts = append(slices.Clip(p.Grafts), g)
	var moved []Rule
	for _, rule := range old {
		switch {
		case Within(rule.Path, g.From):
			rule.Path = Policy{Grafts: []Graft{g}}.Moved(rule.Path)
			moved = append(moved, rule)
			continue
		case Within(rule.Path, g.At) && rule.Path != g.At && rule.Access == Write:
			return p, covered(rule.Path)
		case Within(rule.Path, g.At) && (rule.Path != g.At || rule.Access != Read):
			continue
		}
		p.Rules = append(p.Rules, rule)
	}
	p.Rules = append(p.Rules, moved...) // last, so that they win over a rule for the covered path
	return p, nil
}

// Parse reads a policy as JSON. Besides the keys of [Policy], it takes the lists read and write as a
// short form of rules. Paths may be relative, and their links are followed now.
func Parse(text string) (Policy, error) {
	var given struct {
		Policy
		Read, Write []string
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields() // a misspelt key could have been a restriction
	if err := decoder.Decode(&given); err != nil {
		return Policy{}, fmt.Errorf("%w; write an object with some of the keys rules, read, write, online, hosts and tmp", err)
	}
	if strings.TrimSpace(text[decoder.InputOffset():]) != "" {
		return Policy{}, errors.New("there is text after the object")
	}
	policy, lists := given.Policy, Policy{}
	for _, path := range given.Write {
		lists.Rules = append(lists.Rules, Rule{Path: path, Access: Write})
	}
	for _, path := range given.Read {
		lists.Rules = append(lists.Rules, Rule{Path: path, Access: Read})
	}
	for _, rules := range [][]Rule{lists.Rules, policy.Rules} {
		for i := range rules {
			rules[i].Path = located(rules[i].Path)
		}
	}
	// The lists only widen: a path in read that lies in a writable folder stays writable.
	var widening Policy
	for _, rule := range lists.Rules {
		if widening.RuleFor(rule.Path).Access != Write {
			widening.Rules = append(widening.Rules, rule)
		}
	}
	policy.Rules = append(widening.Rules, policy.Rules...)
	policy.Scratch = located(policy.Scratch)
	return policy, policy.Check()
}

func located(path string) string {
	if absolute, err := filepath.Abs(path); err == nil && path != "" {
		return Resolved(absolute)
	}
	return path
}
