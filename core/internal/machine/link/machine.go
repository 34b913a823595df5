package link

import (
	"context"

	"hmz.local/core/internal/machine"
)

// A Machine is a [machine.Machine] that works over whichever link is current.
type Machine struct {
	Life    context.Context //nolint:containedctx // a folder's methods have no other
	Connect func(ctx context.Context) (*Link, error)
}

// ask makes a call that does no harm twice, and so once more if the link was lost.
func (m Machine) ask(ctx context.Context, request call, reply any) (err error) {
	for range 2 {
		var l *Link
		if l, err = m.Connect(ctx); err != nil {
			return err
		}
		if err = l.ask(ctx, request, reply); err == nil || !l.Lost() {
			break
		}
	}
	return err
}

// begin makes a call that goes on after its first reply, if it has one.
func (m Machine) begin(ctx context.Context, request call, reply any) (*Link, *conn, error) {
	l, err := m.Connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	c, err := l.begin(request)
	if err == nil && reply != nil {
		if err = l.await(ctx, c, reply); err != nil {
			c.Close()
		}
	}
	return l, c, err
}

// IsLocal implements [machine.Machine].
func (Machine) IsLocal() bool { return false }

// Drops implements [machine.Machine] for a link that is never made again.
func (Machine) Drops() int { return 0 }

// Facts implements [machine.Machine].
func (m Machine) Facts(ctx context.Context) (machine.Facts, error) {
	l, err := m.Connect(ctx)
	if err != nil {
		return machine.Facts{}, err
	}
	return l.Facts, nil
}

type privateDirCall struct{ Unused bool }

// PrivateDir implements [machine.Machine]. The folder goes with the link.
func (m Machine) PrivateDir(ctx context.Context) (dir string, err error) {
	err = m.ask(ctx, privateDirCall{}, &dir)
	return dir, err
}

func (privateDirCall) serve(s *server, _ *conn) (any, error) {
	dir, err := s.local.PrivateDir(s.ctx)
	if err == nil {
		s.private.Store(dir, true)
	}
	return dir, err
}

type logCall machine.LogQuery

// ReadLog implements [machine.Machine].
func (m Machine) ReadLog(ctx context.Context, query machine.LogQuery) (part []byte, err error) {
	err = m.ask(ctx, logCall(query), &part)
	return part, err
}

func (c logCall) serve(s *server, _ *conn) (any, error) {
	return s.local.ReadLog(s.ctx, machine.LogQuery(c))
}

type findCall struct{ Program, PathList string }

// Find implements [machine.Machine].
func (m Machine) Find(ctx context.Context, program, pathList string) (path, resolved string, err error) {
	var found [2]string
	err = m.ask(ctx, findCall{program, pathList}, &found)
	return found[0], found[1], err
}

func (c findCall) serve(s *server, _ *conn) (any, error) {
	path, resolved, err := s.local.Find(s.ctx, c.Program, c.PathList)
	return [2]string{path, resolved}, err
}
