package link

import (
	"context"

	"hmz.local/core/internal/machine/copies"
)

// Linked implements [machine.Remote].
func (Machine) Linked() {}

// Furnish is [Machine.FillCopy].
//
//go:fix inline
func (m Machine) Furnish(ctx context.Context, order copies.Order) (copies.Result, error) {
	return m.FillCopy(ctx, order)
}
