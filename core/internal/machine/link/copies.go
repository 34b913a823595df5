package link

import (
	"context"

	"hmz.local/core/internal/machine/copies"
)

type furnishCall copies.Order

// Furnish implements [machine.Machine]. After a lost link, the caller begins the copy anew.
func (m Machine) Furnish(ctx context.Context, order copies.Order) (furnished copies.Furnished, err error) {
	l, err := m.Connect(ctx)
	if err != nil {
		return furnished, err
	}
	err = l.ask(ctx, furnishCall(order), &furnished)
	return furnished, err
}

func (order furnishCall) serve(s *server, c *conn) (any, error) {
	return s.local.Furnish(s.untilHangUp(c), copies.Order(order))
}

type changeCopyCall struct {
	Side   string
	Change copies.Change
}

// ChangeCopy implements [machine.Machine].
func (m Machine) ChangeCopy(ctx context.Context, side string, change copies.Change) (changed bool, err error) {
	err = m.ask(ctx, changeCopyCall{side, change}, &changed)
	return changed, err
}

func (call changeCopyCall) serve(s *server, c *conn) (any, error) {
	return s.local.ChangeCopy(s.untilHangUp(c), call.Side, call.Change)
}
