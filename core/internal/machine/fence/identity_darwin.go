package fence

import "errors"

// A MountWatch is not to be had on macOS.
type MountWatch struct{}

// WatchMounts fails.
func WatchMounts() (MountWatch, error) { return MountWatch{}, errors.ErrUnsupported }

// Changed is always true.
func (MountWatch) Changed() bool { return true }

// Close does nothing.
func (MountWatch) Close() {}
