package machine

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/proxy"
	"hmz.local/core/internal/machine/fence/seatbelt"
)

// startFenced starts cmd, a supervisor whose Args end in command.Argv, with the
// command under a Seatbelt profile. release is called once it has ended.
func startFenced(cmd *exec.Cmd, command *Command, prepare func() error) (release func(), err error) {
	if err := prepare(); err != nil {
		return nil, err
	}
	policy := *command.Fence
	if _, err := fence.Probe().Gaps(policy); err != nil {
		return nil, err
	}
	ctx, release := context.WithCancel(context.Background())
	defer func(cancel func()) {
		if err != nil {
			cancel()
		}
	}(release)
	var ports []int
	var through string
	if !policy.Online {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return nil, fence.Failed(err)
		}
		go command.exit().Serve(ctx, listener)
		through = listener.Addr().String()
		ports = []int{listener.Addr().(*net.TCPAddr).Port}
		for _, forward := range proxy.Forwards(policy.Hosts) {
			ports = append(ports, int(forward.At.Port()))
		}
	}
	wrapper := append([]string{fence.SeatbeltProgram}, seatbelt.Args(policy, ports)...)
	// Try the profile first, so that a refusal of it is not mistaken for the command's own failure.
	if said, err := exec.Command(wrapper[0], append(slices.Clone(wrapper[1:]), "/usr/bin/true")...).CombinedOutput(); err != nil {
		return nil, fence.Failed(fmt.Errorf("%w: %s", err, said))
	}
	cmd.Args = slices.Insert(cmd.Args, len(cmd.Args)-len(command.Argv), wrapper...)
	cmd.Env = policy.Environ(command.environ(), through)
	return release, cmd.Start()
}

// suitsHelper is false, since only a PID namespace shows that a command has left no process behind.
func suitsHelper(*Command) bool { return false }

func (l Local) startInHelper(ctx context.Context, command *Command, guard *guard) (*localProcess, error) {
	return l.start(ctx, command, guard)
}

func (Local) vacate(string) {}

// cpuTimeOf returns what a process has used without its children, or 0 if it has gone.
func cpuTimeOf(pid int32) time.Duration {
	times, err := (&process.Process{Pid: pid}).Times()
	if err != nil {
		return 0
	}
	return time.Duration((times.User + times.System) * float64(time.Second))
}

// hasNotRun is false, since those times are too coarse to tell.
func hasNotRun([]int32, time.Duration) bool { return false }
