package live

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"hmz.local/core/internal/run/live/socket"
)

// Sweep removes the sockets that killed runs have left in dir. What it cannot remove now, a later call will.
func Sweep(ctx context.Context, dir string) {
	folder, err := os.Open(dir)
	if err != nil {
		return
	}
	defer folder.Close()
	if syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		return
	}
	entries, _ := folder.ReadDir(0)
	for _, entry := range entries {
		if entry.Type() != fs.ModeSocket || EpicAt(entry.Name()) == "" {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		conn, _, err := socket.Dial(ctx, path)
		if err == nil {
			_ = conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(path)
		}
	}
}

// listenUnswept makes a socket, and holds [Sweep] off meanwhile. A socket refuses
// connections for a moment after it is made, just as that of a killed run does.
func listenUnswept(path string) (*socket.Listener, error) {
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	_ = syscall.Flock(int(folder.Fd()), syscall.LOCK_SH) // where there are no locks, nothing is swept
	return socket.Listen(path)
}
