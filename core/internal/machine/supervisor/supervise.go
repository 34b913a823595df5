package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// grace is the time between SIGTERM and SIGKILL, in which a CLI saves its session.
	grace = 2 * time.Second

	statusCannotRun = 126
	statusNotFound  = 127
)

// supervise starts argv, waits for it, ends all that it left behind, and returns its status.
func supervise(argv []string, start func(argv []string) (pid int, err error)) int {
	syscall.CloseOnExec(lifelineFD)
	syscall.CloseOnExec(heldFD)
	syscall.CloseOnExec(sweepFD)
	stop := make(chan os.Signal, 2)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)

	leader, err := start(argv)
	if err != nil {
		return cannotRun(argv[0], err)
	}
	go func() {
		lifeline, number := os.NewFile(lifelineFD, "lifeline"), make([]byte, 1)
		for n, _ := lifeline.Read(number); n > 0; n, _ = lifeline.Read(number) {
			_ = syscall.Kill(-leader, syscall.Signal(number[0]))
		}
		stop <- syscall.SIGTERM
	}()
	var deadline atomic.Pointer[time.Time] // set once stopping
	go func() {
		<-stop
		deadline.Store(new(time.Now().Add(grace)))
		_ = syscall.Kill(-leader, syscall.SIGTERM)
		time.Sleep(grace)
		_ = syscall.Kill(-leader, syscall.SIGKILL)
		_ = syscall.Kill(leader, syscall.SIGKILL) // it may have left its group
	}()

	status := reapUntil(leader)
	// On SIGTERM a wrapper script dies at once. Give the rest of its group the whole grace period.
	for end := deadline.Load(); end != nil && time.Now().Before(*end) && syscall.Kill(-leader, 0) == nil; {
		if pid, _ := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); pid <= 0 {
			time.Sleep(2 * time.Millisecond)
		}
	}
	_ = syscall.Kill(-leader, syscall.SIGKILL)
	if os.Getpid() != 1 { // when process 1 of a namespace exits, the kernel kills the rest itself
		killOrphans()
	}
	return status
}

func start(argv []string) (pid int, err error) {
	if err := adoptOrphans(); err != nil {
		return 0, err
	}
	return spawn(argv, childAttributes())
}

func spawn(argv []string, attributes *syscall.SysProcAttr) (pid int, err error) {
	path, err := find(argv[0])
	if err != nil {
		return 0, err
	}
	return syscall.ForkExec(path, argv, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: attributes})
}

func find(program string) (path string, err error) {
	path, err = exec.LookPath(program)
	return path, errors.Unwrap(err) // without exec's repeat of the name
}

// cannotRun says why, and returns a shell's status for it.
func cannotRun(program string, err error) int {
	fmt.Fprintf(os.Stderr, "hmz: cannot run %s: %v\n", program, err)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return statusNotFound
	}
	return statusCannotRun
}

// reapUntil collects children, adopted ones too, until leader has exited.
func reapUntil(leader int) int {
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
		case pid == leader:
			return Status(status)
		case err != nil && !errors.Is(err, syscall.EINTR):
			return statusCannotRun
		}
	}
}

// killOrphans ends the tree a generation at a time: each killed child's own
// children are adopted, and go in the next round. Only unreaped children are
// signalled, so a process id is never one that has been reused.
func killOrphans() {
	for misses := 0; misses < 100; {
		pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.ECHILD) {
			return
		}
		if pid > 0 {
			continue
		}
		misses++ // a child that sudo started cannot be killed, so give up in the end
		for _, child := range children() {
			if syscall.Kill(child, syscall.SIGKILL) == nil {
				misses = 0
			}
		}
		time.Sleep(time.Millisecond)
	}
}
