package cluster

import (
	_ "embed"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

//go:embed box.sh
var boxScript string

// A box is the namespaces and the folder of one server.
type box struct {
	t        T
	dir      string
	lifeline io.Writer
}

// newBox makes an empty box. Its flags name more namespaces to unshare.
func newBox(t T, flags ...string) *box {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "cluster") // short enough to hold sockets
	check(t, err)
	b := &box{t: t, dir: dir}
	t.Cleanup(func() { os.RemoveAll(dir) }) // in case the script never runs
	check(t, errors.Join(os.Chmod(dir, 0o755), os.Mkdir(b.path("home"), 0o755)))
	log, err := os.Create(b.path("log"))
	check(t, err)
	defer log.Close()

	cmd := exec.Command(find("bash"), append([]string{"-c", boxScript, "box.sh", dir}, flags...)...)
	cmd.Env = []string{"PATH=" + systemPath, "HOME=" + b.path("home")}
	cmd.Stdout, cmd.Stderr = log, log
	// It must outlive a signal to the test's process group in order to clean up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	lifeline, err := cmd.StdinPipe()
	check(t, err)
	check(t, cmd.Start())
	b.lifeline = lifeline
	t.Cleanup(func() {
		lifeline.Close()
		if err := cmd.Wait(); err != nil {
			t.Fatalf("cluster: removing %s: %v", dir, err)
		}
	})
	return b
}

func (b *box) path(name string) string { return filepath.Join(b.dir, name) }

func (b *box) write(name, text string, mode os.FileMode) {
	b.t.Helper()
	check(b.t, os.MkdirAll(filepath.Dir(b.path(name)), 0o755))
	check(b.t, os.WriteFile(b.path(name), []byte(text), mode))
}

// start runs a bash script in the box's folder and namespaces, once. What the
// script leaves in the background lasts as long as the box.
func (b *box) start(script string) {
	b.t.Helper()
	b.write("start.sh", script, 0o600)
	_, err := io.WriteString(b.lifeline, "\n")
	check(b.t, err)
	b.await(func() error {
		_, err := os.Stat(b.path("started"))
		return err
	})
}

// await returns once ready succeeds, or fails the test with the box's log.
func (b *box) await(ready func() error) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(25 * time.Millisecond) {
		err := ready()
		if err == nil {
			return
		}
		if b.has("ended") || time.Now().After(deadline) {
			log, _ := os.ReadFile(b.path("log"))
			b.t.Fatalf("cluster: the server did not start: %v\n%s", err, log)
		}
	}
}

// entry returns the arguments with which nsenter enters a started box.
func (b *box) entry() []string {
	b.t.Helper()
	text, err := os.ReadFile(b.path("pid"))
	check(b.t, err)
	pid := strings.TrimSpace(string(text))
	return []string{"--target", pid, "--mount", "--uts", "--ipc", "--net", "--pid=/proc/" + pid + "/ns/pid_for_children"}
}

func (b *box) has(name string) bool {
	_, err := os.Stat(b.path(name))
	return err == nil
}
