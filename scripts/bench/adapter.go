package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/wire"
)

func init() { measurements["adapter"] = adapterStart }

// adapterStart times every adapter until it listens, and gives the slowest.
func adapterStart(l *lab) ([]figure, error) {
	adapters, _ := filepath.Glob(filepath.Join(l.bin, plugin.BinaryPrefix+"*")) // the pattern is sound
	if len(adapters) == 0 {
		return nil, fmt.Errorf("%s holds no adapter; run `make build`", l.bin)
	}
	var jobs []func() error
	for _, program := range append(adapters, l.path("bin/emptyplugin")) {
		jobs = append(jobs, func() error { return l.shakeHands(program) })
	}
	ms, err := medians(51, jobs...)
	if err != nil {
		return nil, err
	}
	slowest := slices.Index(ms, slices.Max(ms[:len(adapters)]))
	name := strings.TrimPrefix(filepath.Base(adapters[slowest]), plugin.BinaryPrefix)
	return []figure{{
		name: "start of the slowest adapter (" + name + ")", unit: "ms",
		value: ms[slowest], baseline: ms[len(adapters)], against: "empty go-plugin", target: 1.5,
	}}, nil
}

// shakeHands starts a plugin, and ends it once it has printed its address.
func (l *lab) shakeHands(program string) error {
	cmd, handshake := l.command(program), wire.Handshake(plugin.Protocol)
	cmd.Env = append(cmd.Env, handshake.MagicCookieKey+"="+handshake.MagicCookieValue, wire.LifelineEnv+"=3")
	lifeline, held, err := os.Pipe()
	if err != nil {
		return err
	}
	defer lifeline.Close()
	defer held.Close()
	cmd.ExtraFiles = []*os.File{lifeline}
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	_ = cmd.Process.Kill()
	_ = cmd.Wait() // it was killed
	if !strings.Contains(line, "|grpc") {
		return explain(cmd, fmt.Errorf("it printed %q and no address", line))
	}
	return nil
}
