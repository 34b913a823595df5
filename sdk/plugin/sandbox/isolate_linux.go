package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// The test binary runs three times, told apart by stageVar: outside, where it
// waits; entering, with the capability to raise loopback; and inside, without.
const (
	stageVar = "HMZ_TEST_SANDBOX"
	entering = "entering"
	inside   = "inside"

	refusalFD = 3 // where the entering stage says why it cannot go on
)

// isolate calls tests in a new network namespace, and returns their exit status. If it cannot
// make a namespace, it calls tests in this process, and passes the reason as refusal.
func isolate(tests func(refusal error) int) int {
	switch os.Getenv(stageVar) {
	case inside:
		return tests(nil)
	case entering:
		fmt.Fprint(os.NewFile(refusalFD, "refusal"), enter())
		return 1
	}
	status, refusal := restart()
	if refusal != nil {
		return tests(refusal)
	}
	return status
}

// restart runs this binary in a new namespace. An error means that no test ran.
func restart() (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	refusals, refuse, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer refusals.Close()

	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env = append(os.Environ(), stageVar+"="+entering)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.ExtraFiles = []*os.File{refuse}
	cmd.SysProcAttr = namespaces()

	runtime.LockOSThread() // Pdeathsig fires when the starting thread ends
	defer runtime.UnlockOSThread()
	err = cmd.Start()
	refuse.Close()
	if err != nil {
		return 0, err
	}
	defer forwardSignals(cmd.Process)()

	refusal, _ := io.ReadAll(refusals)
	err = cmd.Wait()
	if len(refusal) > 0 {
		return 0, errors.New(string(refusal))
	}
	if !cmd.ProcessState.Exited() {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		return 1, nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

func namespaces() *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	// Root stays in its user namespace, where a test can become another user.
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		attr.Cloneflags |= syscall.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN}
	}
	return attr
}

func forwardSignals(to *os.Process) (stop func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	go func() {
		for received := range signals {
			_ = to.Signal(received)
		}
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
	}
}

// enter readies the namespace and becomes the inside stage. It returns only if
// it cannot.
func enter() error {
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("raising loopback: %w", err)
	}
	runtime.LockOSThread() // capabilities belong to a thread
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	if err := os.Setenv(stageVar, inside); err != nil {
		return err
	}
	syscall.CloseOnExec(refusalFD)
	return syscall.Exec(os.Args[0], os.Args, os.Environ())
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
