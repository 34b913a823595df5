package adapter

import (
	"cmp"
	"context"
)

// Alone returns an adapter without looking for its CLI, which reading old logs does not need.
func (f Finder) Alone(ctx context.Context, name string) (Listing, error) {
	found, err := f.find(ctx, name)
	return found, cmp.Or(err, found.Usable())
}
