//go:build !linux

package copies

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// Only Linux has overlayfs, with its whiteouts and opaque folders.

func isWhiteout(fs.FileInfo) bool             { return false }
func makeWhiteout(*os.Root, string) error     { return errors.ErrUnsupported }
func isOpaque(*os.File) bool                  { return false }
func makeOpaque(*os.Root) error               { return errors.ErrUnsupported }
func shareBlocks(_, _ *os.File) bool          { return false }
func exchange(string, *os.Root, string) error { return errors.ErrUnsupported }
func reserve(*os.File, *unix.Statfs_t, int64) {}
