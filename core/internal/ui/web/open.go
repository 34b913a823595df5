package web

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
)

// Open shows the interface in the user's browser. Anyone can read a process's
// arguments, so the browser is given a private file that leads to the address.
// remove deletes that file.
func (s *Server) Open() (remove func(), err error) {
	dir, err := os.MkdirTemp("", "hmz-web-")
	if err != nil {
		return func() {}, err
	}
	remove = func() { _ = os.RemoveAll(dir) } // if this fails, the key in it is useless once the server ends
	file := filepath.Join(dir, "open.html")
	page := fmt.Appendf(nil, `<!doctype html><title>hmz</title><meta http-equiv="refresh" content="0;url=%[1]s"><a href="%[1]s">Open hmz</a>`, s.URL())
	if err := os.WriteFile(file, page, 0o600); err != nil {
		return remove, err
	}
	opener := exec.Command(browser(), file)                 //nolint:noctx // the browser must outlive the server
	opener.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // it must also survive Ctrl-C at this terminal
	if err := opener.Start(); err != nil {
		return remove, err
	}
	go opener.Wait() //nolint:errcheck // only so that it leaves no zombie
	return remove, nil
}

func browser() string {
	if chosen := os.Getenv("BROWSER"); chosen != "" {
		return chosen
	} else if runtime.GOOS == "darwin" {
		return "open"
	}
	return "xdg-open"
}
