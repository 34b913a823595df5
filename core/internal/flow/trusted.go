package flow

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
)

// A Trusted is a fixed command that runs outside the fence, if the user allows it.
type Trusted struct {
	Name string   `json:"name"`
	Argv []string `json:"argv"`
}

// String gives the command as the flow declares it, so that nothing in it can hide.
func (t Trusted) String() string {
	return strings.ReplaceAll(fmt.Sprintf("%q", t.Argv), `" "`, `", "`)
}

func (f *Flow) setTrusted(commands dictOf[starlark.Value]) error {
	var faults []error
	for _, entry := range commands {
		var argv stringList
		if _, isText := entry.value.(starlark.String); isText || argv.Unpack(entry.value) != nil || len(argv) == 0 || argv[0] == "" {
			faults = append(faults, fmt.Errorf(`trusted: %s is %s; want a program and its arguments, such as ["git", "push"]`, entry.name, entry.value))
		}
		if !flowName().MatchString(entry.name) {
			faults = append(faults, fmt.Errorf("trusted: %q cannot name a command; use letters, digits and _, then also . and -", entry.name))
		}
		f.Trusted = append(f.Trusted, Trusted{entry.name, argv})
	}
	return errors.Join(faults...)
}

func (f *Flow) trusted(name string) (Trusted, error) {
	var names []string
	for _, t := range f.Trusted {
		if names = append(names, t.Name); t.Name == name {
			return t, nil
		}
	}
	return Trusted{}, fmt.Errorf("flow %s has no trusted command %q; %s", f.Name, name, hintDeclared(name, names))
}

// signing is what the user allows so that the commits which a run lands are signed.
const signing = "sign"

// AllowsSigning reports whether names allow signing, and not a trusted command of that name.
func (f *Flow) AllowsSigning(names []string) bool {
	_, err := f.trusted(signing)
	return err != nil && slices.Contains(names, signing)
}

// CheckAllowed makes sure that names are exactly the flow's trusted commands, and
// perhaps signing. fix says how to allow one, with %s for its name.
func (f *Flow) CheckAllowed(names []string, fix string) error {
	var faults []error
	for _, name := range names {
		if name == signing {
			continue
		}
		_, err := f.trusted(name)
		faults = append(faults, err)
	}
	for _, t := range f.Trusted {
		if !slices.Contains(names, t.Name) {
			faults = append(faults, fmt.Errorf("flow %s runs %s outside the fence; if you trust it to, add %s", f.Name, t, fmt.Sprintf(fix, t.Name)))
		}
	}
	return errors.Join(faults...)
}

// vouchFor refuses a callee's command that the user has not seen in f.
func (f *Flow) vouchFor(callee *Flow) error {
	var faults []error
	for _, t := range callee.Trusted {
		if own, _ := f.trusted(t.Name); !slices.Equal(own.Argv, t.Argv) {
			faults = append(faults, fmt.Errorf("it runs a command outside the fence; declare trusted = {%q: %s} in this flow too", t.Name, t))
		}
	}
	return errors.Join(faults...)
}

// trusted is ctx.trusted(name, timeout=, check=).
func (f *frame) trusted(c call) (starlark.Value, error) {
	var (
		name    string
		timeout duration
		check   bool
	)
	if err := c.unpackKeywords(1, "name", &name, "timeout??", &timeout, "check?", &check); err != nil {
		return nil, err
	}
	t, err := f.flow.trusted(name)
	if err != nil {
		return nil, c.errorf("%w", err)
	}
	return execute(c, &effect.Exec{Env: f.workspace.name(), Argv: t.Argv, Trusted: name, Timeout: timeout.Duration}, check)
}
