package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Each agent says that it waits, and hangs until it is steered. That happens once the file build/go exists.
const steeredFlow = `"""Keeps so many turns waiting at once, and then lets them answer."""

def main(ctx):
    sessions = [ctx.agents.agent.session() for _ in range(ctx.params.branches)]

    def wait(session):
        return lambda: session.turn("SAY<<waiting>> HANG<<600>>").text

    def release():
        ctx.workspace.exec("until [ -e build/go ]; do sleep 0.2; done")
        for session in sessions:
            session.steer("SAY<<released>>")

    answers = parallel([wait(session) for session in sessions] + [release])
    return len([answer for answer in answers if answer == "released"])

flow(main, agents = {"agent": agent(needs = ["steer"])}, params = {"branches": param.int(1)})
`

func init() {
	measurements["thousand"] = func(l *lab) ([]figure, error) { return waiting(l, 1000) }
	measurements["waiting"] = func(l *lab) ([]figure, error) { return waiting(l, 100) }
}

// waiting measures all that a branch in mid-turn takes: its share of hmz and of the adapter, its supervisor and its CLI.
func waiting(l *lab, branches int) ([]figure, error) {
	if err := writeFile(l.path("work/.hmz/flows/waiting.star"), steeredFlow); err != nil {
		return nil, err
	}
	cmd := l.command(filepath.Join(l.bin, "hmz"), "exec", "--json", "-f", "waiting", "-a", "scripted", "-p", fmt.Sprint("branches=", branches), "-b", "duration=8m,graceful=false")
	cmd.Env[0] += ":" + l.bin
	events, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	var bytes float64
	var last, dropped string
	var releaseErr error
	begun := 0
	for lines := bufio.NewScanner(events); lines.Scan(); {
		last = lines.Text()
		if strings.Contains(last, "the epic will lack") {
			dropped = last
		}
		if !strings.Contains(last, `"kind":"text","text":"waiting"`) {
			continue
		}
		begun++
		if begun == branches {
			bytes = treeSize(strconv.Itoa(cmd.Process.Pid))
			releaseErr = writeFile(l.path("work/build/go"), "")
		}
	}
	if err := errors.Join(cmd.Wait(), releaseErr); err != nil {
		return nil, fmt.Errorf("%d turns began; %w: %s", begun, err, last)
	}
	if !strings.Contains(last, fmt.Sprintf(`"value":%d}`, branches)) {
		return nil, fmt.Errorf("not every turn was answered: %s", last)
	}
	if dropped != "" {
		return nil, fmt.Errorf("a record was dropped: %s", dropped)
	}
	name := fmt.Sprintf("each of %d waiting branches, with its processes", branches)
	return []figure{{name: name, unit: "MB", value: bytes / 1e6 / float64(branches), baseline: 6, against: "allowed", target: 1}}, nil
}

// treeSize sums the proportional set sizes of a process and its descendants, in bytes. A page that they share counts once.
func treeSize(root string) (bytes float64) {
	children := map[string][]string{}
	processes, _ := filepath.Glob("/proc/[0-9]*") // the pattern is sound
	for _, process := range processes {
		pid := filepath.Base(process)
		parent := status(pid, "PPid")
		children[parent] = append(children[parent], pid)
	}
	for tree := []string{root}; len(tree) > 0; tree = append(tree[1:], children[tree[0]]...) {
		rollup, _ := os.ReadFile("/proc/" + tree[0] + "/smaps_rollup") // a process that has ended has no size
		var kib float64
		_, after, _ := strings.Cut(string(rollup), "\nPss:")
		_, _ = fmt.Sscan(after, &kib)
		bytes += kib * 1024
	}
	return bytes
}
