// Package scope decides which variables reach which process. docs/variables.md
// has the table.
package scope

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/fsutil/textfile"
)

const fileLimit = 1 << 20

// FromShell is the source of what hmz was started with.
const FromShell = "the shell"

// A Variable is a value and where it came from.
type Variable struct{ Value, From string }

// A Set holds variables by name.
type Set map[string]Variable

// Over returns base with s laid over it.
func (s Set) Over(base Set) Set {
	both := Set{}
	maps.Copy(both, base)
	maps.Copy(both, s)
	return both
}

// Only returns those whose names keep accepts.
func (s Set) Only(keep func(name string) bool) Set {
	kept := maps.Clone(s)
	maps.DeleteFunc(kept, func(name string, _ Variable) bool { return !keep(name) })
	return kept
}

// Environ returns NAME=value entries, sorted.
func (s Set) Environ() []string {
	entries := make([]string, 0, len(s))
	for name, v := range s {
		entries = append(entries, name+"="+v.Value)
	}
	slices.Sort(entries)
	return entries
}

// A Process is what hmz itself knows.
type Process struct {
	Shell   Set
	Files   Set      // from --env-file; children do not inherit them
	Secrets []string // values that must never be shown
}

// NewProcess starts from NAME=value entries.
func NewProcess(environ []string) *Process {
	p := &Process{Shell: Set{}, Files: Set{}}
	for name, value := range settings.Environ(environ) {
		p.Shell[name] = Variable{value, FromShell}
	}
	return p
}

// Known returns all that ${VAR} can read.
func (p *Process) Known() Set { return p.Files.Over(p.Shell) }

// Read takes in a .env file, which wins over the shell and over earlier files.
func (p *Process) Read(path string) error {
	text, err := textfile.Read(path, fileLimit)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("--env-file: there is no %s; give the path of a file of NAME=VALUE lines", path)
	} else if err != nil {
		return fmt.Errorf("--env-file: %w", err)
	}
	lines, err := ParseDotenv(strings.ReplaceAll(string(text), "\r", "\n"))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	known := settings.Environ(p.Known().Environ())
	for _, line := range lines {
		from := fmt.Sprintf("%s:%d", path, line.Number)
		if line.Literal {
			line.Value = strings.ReplaceAll(line.Value, "${", "$${")
		}
		value, err := settings.ParseValue(from+": "+line.Name, line.Value)
		if err != nil {
			return err
		}
		values, secrets, err := settings.Variables{line.Name: value}.ResolveIn(known)
		if text, set := values[line.Name]; set {
			known[line.Name], p.Files[line.Name] = text, Variable{text, from}
		}
		if p.Secrets = append(p.Secrets, secrets...); err != nil {
			return err
		}
	}
	return nil
}

// Own returns those of the files' variables that hmz reads from its own environment.
func (p *Process) Own() Set {
	return p.Files.Only(func(name string) bool {
		return strings.HasPrefix(name, "HUMANIZE_") || slices.Contains([]string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}, strings.ToUpper(name))
	})
}

// Resolve looks up layers of variables, of which the later win. A value that
// another replaces is not looked up.
func (p *Process) Resolve(layers ...settings.Variables) (Set, error) {
	set := Set{}
	var faults []error
	for _, layer := range slices.Backward(layers) {
		if len(layer) == 0 {
			continue
		}
		open := maps.Clone(layer)
		maps.DeleteFunc(open, func(name string, _ settings.Value) bool { return set[name].From != "" })
		values, secrets, err := open.Resolve(p.Known().Environ())
		for name, value := range values {
			set[name] = Variable{value, open[name].Where()}
		}
		p.Secrets, faults = append(p.Secrets, secrets...), append(faults, err)
	}
	return set, errors.Join(faults...)
}

// Hides reports whether a variable's whole value must not be shown.
func (p *Process) Hides(name, value string) bool {
	return secret.Suspect(name, value) || secret.Holds(name, value) || value != "" && slices.Contains(p.Secrets, value)
}
