// Package decl describes what a flow declares: its roles, environments, params and trusted commands.
// It is plain data with no tie to Starlark, so the host can check a run against it whatever language the flow is in.
package decl

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin"
)

// A Flow is the declaration of one flow. Its lists are in the order declared.
type Flow struct {
	Name        string `json:"name"`
	Ref         string `json:"ref"`         // canonical: <module>:<name>
	Description string `json:"description"` // one line
	Doc         string `json:"doc"`         // the whole docstring
	Path        string `json:"path"`        // the flow's file, as errors show it

	Endless   bool `json:"endless"` // the flow is a loop that normally ends when its budget is spent
	Hidden    bool `json:"hidden"`
	NeedsTask bool `json:"needs_task"` // the flow cannot run without a task
	TakesTask bool `json:"takes_task"` // the flow reads the task if there is one

	Roles          []Role      `json:"roles"`
	Params         []Param     `json:"params"`
	Envs           []EnvRole   `json:"envs"`
	Workspace      grant.Grant `json:"workspace"` // what the flow's commands in the workspace may touch
	WorkspaceNeeds Needs       `json:"workspace_needs,omitzero"`
	Trusted        []Trusted   `json:"trusted,omitempty"` // all that the user must allow, the forge included
}

// WorkspaceRole returns the workspace's declaration in the form that other environments have.
func (f *Flow) WorkspaceRole() EnvRole {
	return EnvRole{Name: string(effect.Workspace), Grant: f.Workspace, Needs: f.WorkspaceNeeds}
}

// RoleNames returns the names of the roles for agents.
func (f *Flow) RoleNames() []string { return namesOf(f.Roles, func(r Role) string { return r.Name }) }

// EnvNames returns the names of the roles for environments, without the workspace.
func (f *Flow) EnvNames() []string { return namesOf(f.Envs, func(e EnvRole) string { return e.Name }) }

// ParamNames returns the names of the params.
func (f *Flow) ParamNames() []string {
	return namesOf(f.Params, func(p Param) string { return p.Name })
}

func namesOf[T any](items []T, name func(T) string) (names []string) {
	for _, item := range items {
		names = append(names, name(item))
	}
	return names
}

// TrustedCommand returns the trusted command of that name.
func (f *Flow) TrustedCommand(name string) (Trusted, error) {
	commands := slices.DeleteFunc(slices.Clone(f.Trusted), func(t Trusted) bool { return t.Forge })
	names := namesOf(commands, func(t Trusted) string { return t.Name })
	if i := slices.Index(names, name); i >= 0 {
		return commands[i], nil
	}
	return Trusted{}, fmt.Errorf("flow %s has no trusted command %q; %s", f.Name, name, Hint(name, names))
}

// ForgeName is the word that the user gives to --allow so that a flow may use the forge. If a flow
// has a trusted command of that name, the word allows that command, and the flow cannot use the forge.
const ForgeName = "forge"

// UsesForge reports whether the flow is declared with forge = True.
func (f *Flow) UsesForge() bool {
	return slices.ContainsFunc(f.Trusted, func(t Trusted) bool { return t.Forge })
}

// signing is the word that the user gives to --allow so that the commits which a run lands are signed.
const signing = "sign"

// AllowsSigning reports whether the user's --allow names turn signing on. If the flow has
// a trusted command called "sign", the word allows that command instead.
func (f *Flow) AllowsSigning(allowed []string) bool {
	_, err := f.TrustedCommand(signing)
	return err != nil && slices.Contains(allowed, signing)
}

// CheckAllowed makes sure that the user has allowed all of the flow's trusted commands, and besides them at most signing.
// fix is a format that tells the user how to allow one command, given its name.
func (f *Flow) CheckAllowed(allowed []string, fix string) error {
	var faults []error
	for _, name := range allowed {
		_, err := f.TrustedCommand(name)
		switch {
		case err == nil, name == signing, name == ForgeName && f.UsesForge():
		case name == ForgeName:
			faults = append(faults, fmt.Errorf("flow %s does not use the forge; leave out %s", f.Name, fmt.Sprintf(fix, name)))
		default:
			faults = append(faults, err)
		}
	}
	for _, t := range f.Trusted {
		does := fmt.Sprintf("runs %s outside the fence", t)
		if t.Forge {
			does = t.String()
		}
		if !slices.Contains(allowed, t.Name) {
			faults = append(faults, fmt.Errorf("flow %s %s; if you trust it to, add %s", f.Name, does, fmt.Sprintf(fix, t.Name)))
		}
	}
	return errors.Join(faults...)
}

// CheckSidecars makes sure that each sidecar names a declared environment, and that no role routes a program twice.
func (f *Flow) CheckSidecars() error {
	var faults []error
	for _, role := range f.Roles {
		var routed []string
		for _, s := range role.Sidecars {
			if !slices.ContainsFunc(f.Envs, func(e EnvRole) bool { return e.Name == s.Env && !e.Pool }) {
				faults = append(faults, fmt.Errorf("role %s has the sidecar %q; declare it in envs, and not as a pool", role.Name, s.Env))
			}
			for _, program := range s.Programs {
				if slices.Contains(routed, program) {
					faults = append(faults, fmt.Errorf("role %s routes %s twice; keep one", role.Name, program))
				}
				routed = append(routed, program)
			}
		}
	}
	return errors.Join(faults...)
}

// A Role is a part in a flow, for which the user chooses an agent.
type Role struct {
	Name     string      `json:"name"`
	CLI      string      `json:"cli,omitempty"` // if set, the only CLI that may fill the role
	Optional bool        `json:"optional"`
	Needs    []string    `json:"needs,omitempty"`  // capabilities that the CLI must have
	Skills   []string    `json:"skills,omitempty"` // each a name or a git URL
	Sidecars []Sidecar   `json:"sidecars,omitempty"`
	Grant    grant.Grant `json:"grant"`
}

// An EnvRole is a working directory that a flow asks for, and that the user chooses.
type EnvRole struct {
	Name     string      `json:"name"`
	Optional bool        `json:"optional"`
	Pool     bool        `json:"pool,omitempty"` // a pool has no folder of its own, and only opens instances
	Grant    grant.Grant `json:"grant"`          // what the flow's commands there may touch
	Needs    Needs       `json:"needs"`
}

// Needs is the least that an environment's machine must have.
type Needs struct {
	CPUs   int    `json:"cpus,omitempty"`
	Memory int64  `json:"memory,omitempty"` // in bytes
	GPUs   int    `json:"gpus,omitempty"`
	Image  string `json:"image,omitempty"` // used only by a container
}

// String gives the needs as env() takes them, such as "cpus=8 memory=16G".
func (n Needs) String() string {
	var terms []string
	if n.CPUs > 0 {
		terms = append(terms, fmt.Sprint("cpus=", n.CPUs))
	}
	if n.Memory > 0 {
		terms = append(terms, "memory="+strconv.FormatFloat(math.Ceil(float64(n.Memory)/(1<<30)*1000)/1000, 'f', -1, 64)+"G")
	}
	if n.GPUs > 0 {
		terms = append(terms, fmt.Sprint("gpus=", n.GPUs))
	}
	if n.Image != "" {
		terms = append(terms, "image="+n.Image)
	}
	return strings.Join(terms, " ")
}

// A Sidecar routes some of an agent's programs to another environment.
type Sidecar struct {
	Env      string   `json:"env"`
	Programs []string `json:"programs"`
	Vars     []string `json:"vars,omitempty"` // the variables that are passed to a routed program
	Seconds  float64  `json:"timeout"`
}

func (s Sidecar) String() string {
	text := fmt.Sprintf("runs %s in %s, for up to %s", strings.Join(s.Programs, ", "), s.Env, time.Duration(s.Seconds*float64(time.Second)))
	if len(s.Vars) > 0 {
		text += ", with " + strings.Join(s.Vars, ", ")
	}
	return text
}

// A Trusted is a fixed command that runs outside the fence, if the user allows it. The use of the
// forge is listed as one too, so that whatever shows or asks about those commands covers it as well.
type Trusted struct {
	Name  string   `json:"name"`
	Argv  []string `json:"argv"`
	Forge bool     `json:"forge,omitempty"` // it stands for ctx.forge, and has no Argv
}

// String gives the command with every word quoted, so that the user sees exactly what would run.
func (t Trusted) String() string {
	if t.Forge {
		return "reads and comments on issues, pushes its own branches and opens pull requests, with your forge token"
	}
	return strings.ReplaceAll(fmt.Sprintf("%q", t.Argv), `" "`, `", "`)
}

var namePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\w[\w.-]*$`) })

// IsName reports whether name has only the characters that the name of a flow or a trusted command may have.
func IsName(name string) bool { return namePattern().MatchString(name) }

// CheckName returns an error if a flow cannot have that name.
func CheckName(name string) error {
	if !IsName(name) {
		return fmt.Errorf("%q cannot name a flow; use letters, digits and _, then also . and -", name)
	}
	return nil
}

// Hint says what to type instead of a name that is not among those declared.
func Hint(typed string, declared []string) string {
	return cmp.Or(suggest.Hint(typed, declared), "it declares none")
}

// Capabilities returns every word that [Role.Needs] may hold.
func Capabilities() []string {
	return namesOf(plugin.Capabilities, func(c plugin.Capability) string { return string(c) })
}
