package tether

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/fence"
	"hmz.local/sdk/plugin/failure"
)

// CheckRoom refuses a workdir at whose path this machine cannot show a mirror.
func CheckRoom(workdir string) error {
	if !filepath.IsAbs(workdir) {
		return nil // a pool has none yet
	} else if fence.Probe().Namespaces {
		_, err := fence.Policy{}.With(fence.Graft{At: workdir})
		return err
	}
	there := workdir
	for _, err := os.Lstat(there); os.IsNotExist(err); _, err = os.Lstat(there) {
		there = filepath.Dir(there)
	}
	project, _ := os.Getwd() // "" is in no folder
	if unix.Access(there, unix.W_OK) != nil || project != "" && fence.Within(fence.Resolved(project), fence.Resolved(workdir)) {
		return failure.New(failure.Unsupported, "without user namespaces the mirror must be at %s, which is in use here or not yours to make; see `hmz doctor`", workdir)
	}
	return nil
}
