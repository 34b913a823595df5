package link

import (
	"context"

	"hmz.local/core/internal/machine"
)

// A search runs wholly on the far machine, so it takes one round trip.
type (
	globCall   struct{ Target }
	existsCall struct{ Target }
)

func (d dir) Glob(ctx context.Context, pattern string) (paths []string, err error) {
	err = d.ask(ctx, globCall{d.at(pattern)}, &paths)
	return paths, err
}

func (c globCall) serve(s *server, from *conn) (any, error) {
	return in(s, c.Target, func(d machine.Dir) ([]string, error) { return c.files(d).Glob(s.untilHangUp(from), c.Name) })
}

func (d dir) Exists(name string) (found bool, err error) {
	err = d.ask(d.Life, existsCall{d.at(name)}, &found)
	return found, err
}

func (c existsCall) serve(s *server, _ *conn) (any, error) {
	return in(s, c.Target, func(d machine.Dir) (bool, error) { return c.files(d).Exists(c.Name) })
}
