package run

import (
	"context"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

// drowsy is how long a run lasts before it is worth a process to keep the machine awake.
const drowsy = 3 * time.Second

// keepAwake holds off sleep, where the system has a program for that. The program
// waits on a pipe from this process, so it ends even if this one is killed.
func keepAwake(epic string) (release func()) {
	argv := []string{"systemd-inhibit", "--what=idle:sleep", "--who=hmz", "--why=running " + epic, "/bin/cat"}
	if runtime.GOOS == "darwin" {
		argv = []string{"caffeinate", "-i", "/bin/cat"}
	}
	over := make(chan struct{})
	timer := time.AfterFunc(drowsy, func() {
		cmd := exec.CommandContext(context.Background(), argv[0], argv[1:]...)
		// With no terminal, it cannot ask for a password.
		cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", []string{"PATH=" + os.Getenv("PATH")}, &syscall.SysProcAttr{Setsid: true}
		lifeline, err := cmd.StdinPipe()
		if err != nil || cmd.Start() != nil {
			return // most servers have none, and never sleep
		}
		go cmd.Wait() //nolint:errcheck // it fails where sleep cannot be held off, which changes nothing
		<-over
		_ = lifeline.Close()
	})
	return func() {
		timer.Stop()
		close(over)
	}
}
