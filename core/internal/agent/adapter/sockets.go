package adapter

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/filelock"
	"hmz.local/sdk/plugin/host/client"
)

// socketPrefix begins the name of the folder that [client.Launch] makes for a moment.
const socketPrefix = "adapter-"

// launch starts an adapter under a shared lock on the machine's folder. So whoever
// can have that lock alone knows that any socket folder there is a killed hmz's.
func launch(ctx context.Context, program string) (*client.Adapter, error) {
	machine, err := paths.Machine()
	if err != nil {
		return nil, err
	}
	dir, err := os.Open(machine)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	_ = filelock.Take(dir, syscall.LOCK_SH) // where there are no locks, nothing is swept either
	defer sweepSockets(dir)
	return client.Launch(ctx, program, machine)
}

func sweepSockets(machine *os.File) {
	if syscall.Flock(int(machine.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		return // the last launch to end does it
	}
	names, _ := machine.Readdirnames(0)
	for _, name := range names {
		if strings.HasPrefix(name, socketPrefix) {
			_ = os.RemoveAll(filepath.Join(machine.Name(), name)) // the next launch tries again
		}
	}
}
