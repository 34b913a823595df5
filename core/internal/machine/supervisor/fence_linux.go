package supervisor

import (
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"

	"hmz.local/core/internal/machine/fence"
)

// fenceFD is the socket on which the host says which fence to build, and is told whether it came up.
const fenceFD = sweepFD + 1

// The verbs that start a fenced process: enclose with namespaces, and confine without.
const (
	encloseVerb = "enclose"
	confineVerb = "confine"
)

// StartFenced starts cmd, which comes from [Command], as a process that waits to build a fence. See [fence.Start].
func StartFenced(cmd *exec.Cmd, features fence.Features, online bool) (*fence.Builder, error) {
	argv := cmd.Args[len(invocation(superviseVerb)):]
	if features.Namespaces {
		cmd.Args = append(invocation(encloseVerb), argv...)
	} else {
		// Without a PID namespace, the supervisor is safe only if it never shares the command's confinement.
		cmd.Args = slices.Concat(invocation(superviseVerb), []string{cmd.Path}, invocation(confineVerb)[1:], argv)
	}
	return fence.Start(cmd, features, online)
}

func serveFence() {
	if argv, ok := invoked(encloseVerb); ok {
		os.Exit(supervise(argv, enclose))
	}
	if argv, ok := invoked(confineVerb); ok {
		os.Exit(confine(argv))
	}
}

// enclose builds the fence and starts argv in it. This process is the first in new namespaces, so its exit ends every
// process in them. Only one thread is confined, and that thread exits once argv has started.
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

// confine builds the fence and then replaces this process with argv. It runs during init, and so on a locked thread.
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
