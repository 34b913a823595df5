package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"hmz.local/sdk/plugin/hmztest/cluster"
)

func init() { measurements["link"], offlineJobs["link"] = link, timeLink }

const farFlow = `"""Runs so many commands on another machine, or copies the workspace there."""

def main(ctx):
    for _ in range(ctx.params.commands):
        ctx.envs.far.exec(["true"], check = True)
    if ctx.params.copy:
        ctx.envs.far.instance()

flow(main, envs = {"far": env()}, params = {"commands": param.int(0), "copy": param.bool(False)})
`

func link(l *lab) ([]figure, error) {
	v, err := l.offline("link")
	if err != nil {
		return nil, err
	}
	const shared = "ssh host true, shared"
	return []figure{
		{name: "a command on an open link, unfenced", unit: "ms", value: v[0], baseline: v[2], against: shared, target: 1.2},
		{name: "a command on an open link, fenced", unit: "ms", value: v[1], baseline: v[2], against: shared, target: 2},
		{name: "1 GiB to another machine", unit: "ms", value: v[3], baseline: v[4], against: "scp", target: 1.5},
		{name: "peak of hmz as 1 GiB moves", unit: "MiB", value: v[5], baseline: v[6], against: "32 MiB", target: 1.2},
	}, nil
}

// servers lets a program that is no test start one.
type servers struct{ cleanups []func() }

func (*servers) Helper()            {}
func (s *servers) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

func (s *servers) Skipf(format string, args ...any) { s.Fatalf(format, args...) }

func (s *servers) Fatalf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, format+"\n", args...)
	s.close()
	os.Exit(1)
}

func (s *servers) close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

func timeLink(l *lab) ([]float64, error) {
	var running servers
	defer running.close()
	server := cluster.SSH(&running, cluster.SSHOptions{})
	command := func(program string, args ...string) *exec.Cmd {
		cmd := l.command(program, args...)
		cmd.Env = append(cmd.Env, server.Env...)
		return cmd
	}
	hmz := func(params string, flags ...string) *exec.Cmd {
		return command(filepath.Join(l.bin, "hmz"), append([]string{"exec", "-f", "far", "-e", "far=ssh@[" + server.Host + "]/~", "-p", params}, flags...)...)
	}
	job := func(params string, flags ...string) func() error {
		return func() error { return run(hmz(params, flags...)) }
	}
	shared := []string{"-o", "ControlMaster=auto", "-o", "ControlPersist=60", "-o", "ControlPath=" + l.path("tmp/shared")}
	if err := os.WriteFile(l.path("work/.hmz/flows/far.star"), []byte(farFlow), 0o600); err != nil {
		return nil, err
	}
	ms, err := medians(11, job("commands=0", "--no-fence"), job("commands=50", "--no-fence"), job("commands=0"), job("commands=50"), func() error {
		cmd := command(filepath.Join(server.Bin, "ssh"), append(shared, server.Host, "true")...)
		cmd.Stderr = nil // the shared connection would hold a pipe open
		return cmd.Run()
	})
	if err != nil {
		return nil, err
	}
	defer os.Remove(l.path("work/big"))
	var peaks [2]float64
	for i, size := range []int64{32 << 20, 1 << 30} {
		if err := fill(l.path("work/big"), size); err != nil {
			return nil, err
		}
		peak, err := peakMemory(hmz("copy=true"))
		peaks[i] = peak.hmz
		if peak.hmz == 0 || err != nil && !errors.Is(err, errUnseen) {
			return nil, err
		}
	}
	moved, err := medians(3, job("copy=false"), job("copy=true"), func() error {
		return errors.Join(run(command(filepath.Join(server.Bin, "scp"), append(shared, "big", server.Host+":big")...)), os.Remove(filepath.Join(server.Home, "big")))
	})
	if err != nil {
		return nil, err
	}
	return []float64{(ms[1] - ms[0]) / 50, (ms[3] - ms[2]) / 50, ms[4], moved[1] - moved[0], moved[2], peaks[1], peaks[0]}, nil
}

func fill(path string, size int64) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, rand.Reader, size)
	return errors.Join(err, file.Close())
}
