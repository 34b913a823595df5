package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/fdlink"
)

// A helper is a supervisor that runs one command after another in the same fence. It is the first process of its
// namespaces, and runs one command at a time, so every other process in them belongs to that command. It goes on
// only after a command that has left no process behind. Otherwise it exits with the command's status, and the
// kernel ends the rest.
//
// In place of a lifeline it has a link, on which it gets each job. It answers with one byte before it starts the
// command, and with the status after it. If its fence is no longer as it was built, it exits instead.
const helperVerb = "helper"

// A job is a command for a helper. It is sent with its standard streams and its lifeline. The strings are bytes,
// since JSON would alter one that is not UTF-8.
type job struct {
	Argv, Env [][]byte
	Dir       []byte
}

const jobFiles = 4

func init() {
	if _, ok := invoked(helperVerb); !ok {
		return
	}
	// Only its link and the lifelines end it, so that git is never killed without the time to remove its locks.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	go func() {
		runtime.LockOSThread() // only this thread is confined
		os.Exit(help(os.NewFile(lifelineFD, "link")))
	}()
	select {}
}

// StartHelper is [StartFenced] for a helper, on a machine with namespaces. The lifeline of cmd is one end of an
// [fdlink.Pair], and [Assign] takes the other. The helper ends when that is closed.
func StartHelper(cmd *exec.Cmd, features fence.Features, online bool) (*fence.Builder, error) {
	cmd.Args = append(invocation(helperVerb), "git")
	return fence.Start(cmd, features, online)
}

// Assign gives an idle helper a command, with its three standard streams and a lifeline as for [Command]. If it
// fails, the command has not started, and the helper is of no more use.
func Assign(link *os.File, argv, env []string, dir string, files [jobFiles]*os.File) error {
	var fds []int
	for _, file := range files {
		fds = append(fds, int(file.Fd()))
	}
	if err := fdlink.Send(link, job{convert[[]byte](argv), convert[[]byte](env), []byte(dir)}, fds); err != nil {
		return err
	}
	_, err := link.Read(make([]byte, 1))
	return err
}

// Await waits for the end of the command that a helper was assigned. If idle is false, the helper is exiting, and
// its own status is the command's.
func Await(link *os.File) (status int, idle bool) {
	answer := make([]byte, 1)
	_, err := link.Read(answer)
	return int(answer[0]), err == nil
}

func convert[To, From string | []byte](list []From) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = To(item)
	}
	return converted
}

// help builds the fence, runs jobs in it, and returns the status to exit with.
func help(link *os.File) int {
	environ, err := fence.EnterForMany(fenceFD)
	if err != nil {
		return statusCannotRun
	}
	mounts, err := fence.WatchMounts()
	if err != nil {
		return statusCannotRun
	}
	born := heritage()
	for first := true; ; first = false {
		var next job
		fds, err := fdlink.Receive(link, &next)
		if err != nil || len(fds) != jobFiles || !first && (mounts.Changed() || heritage() != born) {
			return statusCannotRun
		}
		if _, err := link.Write([]byte{0}); err != nil {
			return statusCannotRun
		}
		status := next.run(environ(convert[string](next.Env)), fds)
		if hasChildren() {
			return status
		}
		if _, err := link.Write([]byte{byte(status)}); err != nil {
			return status
		}
	}
}

// inheritance is what a command inherits from the helper, and what an earlier command could have changed from
// outside, as any process may for another of the same user.
type inheritance struct {
	limits     [unix.RLIMIT_RTTIME + 1]unix.Rlimit
	scheduling unix.SchedAttr
	processors unix.CPUSet
}

func heritage() (now inheritance) {
	// A call that fails does so each time, and leaves zeros.
	for resource := range now.limits {
		_ = unix.Getrlimit(resource, &now.limits[resource])
	}
	if scheduling, err := unix.SchedGetAttr(0, 0); err == nil {
		now.scheduling = *scheduling
	}
	_ = unix.SchedGetaffinity(0, &now.processors)
	return now
}

// run runs the job's command to its end, closes fds, and returns the status.
func (j job) run(env []string, fds []int) int {
	lifeline := fds[3]
	defer unix.Close(lifeline)
	pidfd := -1
	leader, err := j.start(env, fds[:3], &pidfd)
	status := statusCannotRun
	if err != nil {
		_, _ = unix.Write(fds[2], fmt.Appendf(nil, "hmz: cannot run %s: %v\n", j.Argv[0], err))
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			status = statusNotFound
		}
	}
	for _, fd := range fds[:3] {
		unix.Close(fd)
	}
	if err != nil {
		return status
	}
	defer unix.Close(pidfd)
	if follow(leader, pidfd, lifeline) {
		return reapUntil(leader)
	}
	return stopGroup(leader)
}

func (j job) start(env []string, streams []int, pidfd *int) (pid int, err error) {
	os.Clearenv()
	for _, variable := range env {
		if list, isPath := strings.CutPrefix(variable, "PATH="); isPath {
			_ = os.Setenv("PATH", list) // if this fails, no program is found
		}
	}
	if err := os.Chdir(string(j.Dir)); err != nil {
		return 0, err
	}
	argv := convert[string](j.Argv)
	path, err := find(argv[0])
	if err != nil {
		return 0, err
	}
	return syscall.ForkExec(path, argv, &syscall.ProcAttr{
		Env:   env,
		Files: []uintptr{uintptr(streams[0]), uintptr(streams[1]), uintptr(streams[2])},
		Sys:   &syscall.SysProcAttr{Setpgid: true, PidFD: pidfd},
	})
}

// follow passes the lifeline's signals to the leader's group. It returns true once the leader has exited, and false
// if the lifeline closes first.
func follow(leader, pidfd, lifeline int) (exited bool) {
	for {
		events := []unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}, {Fd: int32(lifeline), Events: unix.POLLIN}}
		_, err := unix.Poll(events, -1)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return false
		case events[0].Revents != 0:
			return true
		}
		number := make([]byte, 1)
		if n, _ := unix.Read(lifeline, number); n <= 0 {
			return false
		}
		_ = syscall.Kill(-leader, syscall.Signal(number[0]))
	}
}

// stopGroup gives the leader's group its grace period, and returns the leader's status.
func stopGroup(leader int) int {
	_ = syscall.Kill(-leader, syscall.SIGTERM)
	status := -1
	for end := time.Now().Add(grace); time.Now().Before(end) && (status < 0 || syscall.Kill(-leader, 0) == nil); {
		var ended syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &ended, syscall.WNOHANG, nil)
		if pid == leader {
			status = Status(ended)
		} else if pid <= 0 {
			time.Sleep(2 * time.Millisecond)
		}
	}
	if status < 0 {
		return 128 + int(syscall.SIGKILL) // it is still a child, so the helper exits, which kills it
	}
	return status
}

// hasChildren collects the children that have exited, and reports whether any other is left.
func hasChildren() bool {
	for {
		pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG|unix.WALL, nil)
		if pid <= 0 {
			return !errors.Is(err, syscall.ECHILD)
		}
	}
}
