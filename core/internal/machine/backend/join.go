package backend

import (
	"context"

	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin/failure"
)

// Join lends a running container of Apple's, or a running job of Slurm's, that is the user's own. It asks nothing yet.
func Join(backend, name string) (Lease, error) {
	l := &lease{facts: Facts{Name: name}, gone: func(context.Context) bool { return false }, release: func(context.Context) error { return nil }}
	switch backend {
	case settings.Slurm:
		l.facts.Name, l.shell = "job "+name, stepIn(name, 0)
	case settings.AppleContainer:
		l.shell = appleShell(name)
	default:
		return nil, failure.New(failure.Unsupported, "%s has nothing to join", backend)
	}
	return l, nil
}
