package supervisor

import (
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"

	"hmz.local/core/internal/machine/fence"
)

// fenceFD carries the fence's order in, and its report out.
const fenceFD = sweepFD + 1

// What a process of the fence is started as, in place of "supervise".
const (
	encloseVerb = "enclose"
	confineVerb = "confine"
)

// StartFenced starts what [Command] returned as the builder of its fence, as [fence.Start] does.
func StartFenced(cmd *exec.Cmd, means fence.Means, online bool) (*fence.Builder, error) {
	argv := cmd.Args[len(invocation(superviseVerb)):]
	if means.Namespaces {
		cmd.Args = append(invocation(encloseVerb), argv...)
	} else {
		// Without a PID namespace, the supervisor is safe only if it never shares the command's confinement.
		cmd.Args = slices.Concat(invocation(superviseVerb), []string{cmd.Path}, invocation(confineVerb)[1:], argv)
	}
	return fence.Start(cmd, means, online)
}

func serveFence() {
	if argv, ok := invoked(encloseVerb); ok {
		os.Exit(supervise(argv, enclose))
	}
	if argv, ok := invoked(confineVerb); ok {
		os.Exit(confine(argv))
	}
}

// enclose starts argv from the first process of new namespaces, whose end is the
// end of all in them. The thread that takes on the confinement ends at once.
func enclose(argv []string) (pid int, err error) {
	started := make(chan struct{})
	go func() {
		defer close(started)
		runtime.LockOSThread()
		if fence.Enter(fenceFD) != nil {
			os.Exit(statusCannotRun)
		}
		pid, err = spawn(argv, &syscall.SysProcAttr{Setpgid: true})
	}()
	<-started
	return pid, err
}

// confine becomes argv. It runs during init, and so on a locked thread.
func confine(argv []string) int {
	if fence.Enter(fenceFD) != nil {
		return statusCannotRun
	}
	path, err := find(argv[0])
	if err == nil {
		err = syscall.Exec(path, argv, os.Environ())
	}
	return cannotRun(argv[0], err)
}
