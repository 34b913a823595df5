//go:build !linux

package overlay

import (
	"errors"

	"hmz.local/core/internal/machine/fence"
)

// Warm does nothing where there is no overlayfs.
func (*Keeper) Warm() {}

// Refresh does nothing where there is no overlayfs.
func (*Keeper) Refresh(string) {}

// View fails where there is no overlayfs.
func (*Keeper) View(string, []Layer) (view fence.View, faults map[string]string, err error) {
	return view, nil, errors.ErrUnsupported
}
