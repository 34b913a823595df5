package machine

import (
	"context"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"sync"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/proxy"
	"hmz.local/core/internal/machine/supervisor"
)

// probe is replaced by tests, to build fences as an older kernel would.
var probe = fence.Probe

// startFenced starts cmd, a supervisor of command, inside the fence that lay
// gives command. release is called once it has ended.
func startFenced(cmd *exec.Cmd, command *Command, lay func() error) (release func(), err error) {
	var launch fence.Launch
	if command.Layout != nil && command.Layout.Copy != "" && probe().Namespaces {
		// A folder of a copy may be there only once the fence has mounted it.
		cmd.Dir = "/"
		launch.Dir = fence.Resolved(command.Dir)
	}
	builder, err := supervisor.StartFenced(cmd, probe(), command.online())
	if err != nil {
		return nil, err
	}
	if err := lay(); err != nil {
		builder.Abandon()
		return nil, err
	}
	var wanted []fence.Door
	taken := map[netip.AddrPort]bool{}
	for _, forward := range proxy.Forwards(command.Fence.Hosts) {
		if !taken[forward.At] {
			wanted = append(wanted, fence.Door{To: forward.To, IP: forward.At.Addr().AsSlice(), Port: int(forward.At.Port())})
		}
		taken[forward.At] = true
	}
	launch.Env, launch.Views, launch.Doors = command.environ(), command.views, wanted
	doors, err := builder.Build(*command.Fence, launch)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	for _, door := range doors {
		serving.Go(func() { answer(ctx, door, *command) })
	}
	return func() {
		cancel()
		serving.Wait()
	}, nil
}

// online is what the command's fence will say, and is known before that is laid.
func (c *Command) online() bool {
	if c.Layout != nil {
		return c.Layout.Online()
	}
	return c.Fence == nil || c.Fence.Online
}

// answer serves a door of an offline fence until ctx ends.
func answer(ctx context.Context, door fence.Door, command Command) {
	file := os.NewFile(uintptr(door.FD), "door")
	listener, err := net.FileListener(file)
	file.Close()
	if err != nil {
		return // the door is shut, and connections to it are refused
	}
	if door.To == "" {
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
			far, err := new(net.Dialer).DialContext(ctx, "tcp", door.To)
			if err != nil {
				near.Close()
				return
			}
			proxy.Splice(ctx, near, far)
		})
	}
}
