//go:build !linux

package supervisor

import (
	"os"
	"syscall"
)

func executable() (string, error) { return os.Executable() }

// There is no subreaper here, so only the command's process group is ended.
func adoptOrphans() error { return nil }

func childrenByParent() map[int][]int { return nil }

func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// Only on Linux does a supervisor build a fence.
func serveFence() {}
