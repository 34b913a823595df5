//go:build !linux

package mirror

import "os"

// Without leases, every file is copied at once.
func lease(*os.File) bool { return false }

func wanted(*os.File) bool           { return false }
func setMtime(*os.File, int64) error { return nil }
