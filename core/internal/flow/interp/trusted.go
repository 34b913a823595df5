package interp

import (
	"errors"
	"fmt"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
)

func (f *Flow) setTrusted(commands dictOf[starlark.Value]) error {
	var faults []error
	for _, entry := range commands {
		var argv stringList
		if _, isText := entry.value.(starlark.String); isText || argv.Unpack(entry.value) != nil || len(argv) == 0 || argv[0] == "" {
			faults = append(faults, fmt.Errorf(`trusted: %s is %s; want a program and its arguments, such as ["git", "push"]`, entry.name, entry.value))
		}
		if !decl.IsName(entry.name) {
			faults = append(faults, fmt.Errorf("trusted: %q cannot name a command; use letters, digits and _, then also . and -", entry.name))
		}
		f.Trusted = append(f.Trusted, decl.Trusted{Name: entry.name, Argv: argv})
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
	t, err := f.flow.TrustedCommand(name)
	if err != nil {
		return nil, c.errorf("%w", err)
	}
	return execute(c, &effect.Exec{Env: f.workspace.name(), Argv: t.Argv, Trusted: name, Timeout: timeout.Duration}, check)
}
