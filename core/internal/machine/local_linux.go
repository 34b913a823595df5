package machine

import (
	"context"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/proxy"
	"hmz.local/core/internal/machine/supervisor"
)

// probe is replaced by tests, to build fences as an older kernel would.
var probe = fence.Probe

// startFenced starts cmd, the supervisor of command, inside a fence. prepare sets command.Fence while the
// supervisor's process is starting. The caller calls release once that process has ended.
func startFenced(cmd *exec.Cmd, command *Command, prepare func() error) (release func(), err error) {
	return buildFence(cmd, command, supervisor.StartFenced, prepare)
}

// A starter starts a process that waits to build a fence.
type starter func(cmd *exec.Cmd, features fence.Features, online bool) (*fence.Builder, error)

// buildFence is startFenced for a supervisor or a helper.
func buildFence(cmd *exec.Cmd, command *Command, start starter, prepare func() error) (release func(), err error) {
	var launch fence.Launch
	if command.Layout != nil && command.Layout.Copy != "" && probe().Namespaces {
		// The working directory may exist only once the fence has mounted the copy's layers.
		cmd.Dir = "/"
		launch.Dir = fence.Resolved(command.Dir)
	}
	builder, err := start(cmd, probe(), command.online())
	if err != nil {
		return nil, err
	}
	if err := prepare(); err != nil {
		builder.Abandon()
		return nil, err
	}
	var wanted []fence.Listener
	taken := map[netip.AddrPort]bool{}
	for _, forward := range proxy.Forwards(command.Fence.Hosts) {
		if !taken[forward.At] {
			wanted = append(wanted, fence.Listener{To: forward.To, IP: forward.At.Addr().AsSlice(), Port: int(forward.At.Port())})
		}
		taken[forward.At] = true
	}
	launch.Env = command.environ()
	launch.Views = command.views
	launch.Listeners = wanted
	listeners, err := builder.Build(*command.Fence, launch)
	if err != nil {
		return nil, err
	}
	closeAnnex := func() {}
	if command.Fence.Annex != "" {
		annex := builder.Annex()
		closeAnnex = annex.Close
		if command.Annex != nil {
			command.Annex.add = annex.Add
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	for _, inside := range listeners {
		serving.Go(func() { serveListener(ctx, inside, *command) })
	}
	return func() {
		closeAnnex()
		cancel()
		serving.Wait()
	}, nil
}

// online reports whether the command's fence leaves the network open. The supervisor's namespaces
// depend on that, and are made before the policy is worked out.
func (c *Command) online() bool {
	if c.Layout != nil {
		return c.Layout.Online()
	}
	return c.Fence == nil || c.Fence.Online
}

// serveListener serves a listener inside an offline fence until ctx ends.
func serveListener(ctx context.Context, inside fence.Listener, command Command) {
	file := os.NewFile(uintptr(inside.FD), "listener")
	listener, err := net.FileListener(file)
	file.Close()
	if err != nil {
		return // the socket is closed now, so connections to it are refused
	}
	if inside.To == "" {
		command.exit().Serve(ctx, listener)
		return
	}
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	var forwarding sync.WaitGroup
	defer forwarding.Wait()
	defer listener.Close()
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		forwarding.Go(func() {
			far, err := new(net.Dialer).DialContext(ctx, "tcp", inside.To)
			if err != nil {
				near.Close()
				return
			}
			proxy.Splice(ctx, near, far)
		})
	}
}

// cpuTimeOf returns what a process has used without its children, or 0 if it has gone.
func cpuTimeOf(pid int32) time.Duration {
	const scheduler = 2 // the kind of clock, in an ID that is made as by clock_getcpuclockid
	var used unix.Timespec
	if unix.ClockGettime(^pid<<3|scheduler, &used) != nil {
		return 0
	}
	return time.Duration(used.Nano())
}

// hasNotRun reports whether the processes have still used exactly that time. Then none has started another.
func hasNotRun(pids []int32, used time.Duration) bool {
	for _, pid := range pids {
		used -= cpuTimeOf(pid)
	}
	return used == 0
}
