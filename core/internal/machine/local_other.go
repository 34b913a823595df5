//go:build !linux && !darwin

package machine

import (
	"errors"
	"os/exec"

	"hmz.local/core/internal/machine/fence"
)

// startFenced starts cmd, a supervisor whose Args end in command.Argv, inside
// command's fence. release is called once it has ended.
func startFenced(*exec.Cmd, *Command, func() error) (release func(), err error) {
	return nil, fence.Failed(errors.New("hmz has none for this system"))
}
