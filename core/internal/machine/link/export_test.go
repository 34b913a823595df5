package link

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"testing"

	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/link/seal"
)

func TestFileRequestsStayInAnExport(t *testing.T) {
	t.Setenv("HUMANIZE_HOME", t.TempDir())
	t.Setenv("TMPDIR", t.TempDir())
	outer := t.TempDir()
	inner := outer + "/in"
	err := errors.Join(os.Mkdir(inner, 0o700), os.Mkdir(inner+"side", 0o700), os.WriteFile(outer+"/kept", nil, 0o600),
		os.Symlink("..", inner+"/up"), os.Symlink(outer, inner+"/absolute"))
	export, unopened := OpenExport("/work:" + inner)
	listener, deaf := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err := errors.Join(err, unopened, deaf); err != nil {
		t.Fatal(err)
	}
	key := seal.NewKey("made up")
	served, stopped := context.WithCancel(context.Background())
	t.Cleanup(func() { <-served.Done() })
	go func() {
		defer stopped()
		Listen(t.Context(), listener, key, []Export{export}, io.Discard, slog.New(slog.DiscardHandler))
	}()
	l, err := Call(t.Context(), TCP(listener.Addr().String()), key, "far")
	if err != nil {
		t.Fatal(err)
	}
	on, top := l.Machine(t.Context()), l.Real("/work")
	dir, err := on.OpenDir(top)
	if err != nil || dir.WriteFile("a/b", nil) != nil || l.Real("/work/a") != export.Real+"/a" || l.Real("/workshop") != "/workshop" {
		t.Fatalf("%s cannot be used: %v", top, err)
	}
	for _, path := range []string{"/", top + "side", top + "/..", top + "/up", top + "/absolute", top + "/a/../..", "."} {
		if _, err := on.OpenDir(path); !errors.Is(err, fs.ErrPermission) && !errors.Is(err, machine.ErrOutside) {
			t.Errorf("%s gave %v", path, err)
		}
	}
	for _, name := range []string{"../kept", "up/kept", "absolute/kept"} {
		if _, err := dir.Open(name); err == nil || dir.WriteFile(name, nil) == nil || dir.RemoveAll(name) == nil {
			t.Errorf("%s was reached", name)
		}
	}
	_, unread := on.ReadLog(t.Context(), machine.LogQuery{Home: outer, Pattern: "kept", Sessions: []string{"kept"}})
	if _, unsent := on.Send(t.Context(), outer+"/kept", "kept"); !errors.Is(unread, fs.ErrPermission) || !errors.Is(unsent, fs.ErrPermission) {
		t.Errorf("a log gave %v, and a program %v", unread, unsent)
	}
}
