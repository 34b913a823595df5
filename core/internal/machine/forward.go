package machine

import (
	"context"

	"hmz.local/core/internal/machine/copies"
)

// A Remote is a [Machine] that is not local. Ask [Machine.IsLocal] instead of asserting this type.
type Remote interface {
	Machine
	Linked()
}

// formerMethods is embedded in [Machine]. Call FillCopy instead of Furnish.
type formerMethods interface {
	Furnish(ctx context.Context, order copies.Order) (copies.Result, error)
}

// Furnish is [Local.FillCopy].
//
//go:fix inline
func (l Local) Furnish(ctx context.Context, order copies.Order) (copies.Result, error) {
	return l.FillCopy(ctx, order)
}
