package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

func init() { measurements["memory"] = memory }

// memory shows whether hmz or its adapter grows with the length of a run.
func memory(l *lab) ([]figure, error) {
	short, err := peakMemory(l.hmz(manyEvents, "--json"))
	if err != nil {
		return nil, err
	}
	long, err := peakMemory(l.hmz(10*manyEvents, "--json"))
	if err != nil {
		return nil, err
	}
	const against = "200,000 events"
	return []figure{
		{name: "peak of hmz, 2,000,000 events", unit: "MiB", value: long.hmz, baseline: short.hmz, against: against, target: 1.2},
		{name: "peak of the adapter, 2,000,000 events", unit: "MiB", value: long.adapter, baseline: short.adapter, against: against, target: 1.2},
	}, nil
}

var errUnseen = errors.New("hmz and its adapter were not both seen in /proc")

type peaks struct{ hmz, adapter float64 }

// peakMemory watches each process's own high-water mark. The figure that wait4
// gives would be the largest in the whole tree.
func peakMemory(cmd *exec.Cmd) (peaks, error) {
	if err := cmd.Start(); err != nil {
		return peaks{}, err
	}
	done := make(chan error)
	go func() { done <- cmd.Wait() }()

	var peak peaks
	hmz, adapter := strconv.Itoa(cmd.Process.Pid), ""
	for tick := time.Tick(10 * time.Millisecond); ; {
		select {
		case err := <-done:
			if err == nil && (peak.hmz == 0 || peak.adapter == 0) {
				err = errUnseen
			}
			return peak, explain(cmd, err)
		case <-tick:
			if highWater(adapter) == 0 { // not found yet, or it was only `describe`
				adapter = adapterOf(hmz)
			}
			peak = peaks{max(peak.hmz, highWater(hmz)), max(peak.adapter, highWater(adapter))}
		}
	}
}

func adapterOf(parent string) string {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		pid := filepath.Base(process)
		if status(pid, "PPid") == parent && strings.HasPrefix(status(pid, "Name"), "hmz-plugin-") {
			return pid
		}
	}
	return ""
}

// highWater returns a process's peak resident size in MiB, or 0 if it is gone.
func highWater(pid string) float64 {
	kib, _ := strconv.ParseFloat(strings.TrimSuffix(status(pid, "VmHWM"), " kB"), 64)
	return kib / 1024
}

func status(pid, field string) string {
	text, _ := os.ReadFile("/proc/" + pid + "/status")
	for line := range strings.Lines(string(text)) {
		if value, ok := strings.CutPrefix(line, field+":"); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

const manyBranches = 256

func init() { measurements["branches"] = branches }

// branches measures the memory of one branch in mid-turn. No stand-in answers until all have a prompt.
func branches(l *lab) ([]figure, error) {
	one, err := peakMemory(l.many("1", "turns=100"))
	if err != nil {
		return nil, err
	}
	all, err := peakMemory(l.many(fmt.Sprint("meet ", manyBranches), fmt.Sprint("branches=", manyBranches), "-b", "duration=2m,graceful=false"))
	if err != nil {
		return nil, err
	}
	each := (all.hmz - one.hmz) / (manyBranches - 1) * 1024
	return []figure{{name: "each of 256 branches", unit: "KiB", value: each, baseline: 1024, against: "allowed", target: 1}}, nil
}
