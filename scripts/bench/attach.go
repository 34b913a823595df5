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

const waitingFlow = `"""Takes one turn, and then waits for a person."""

def main(ctx):
    ctx.agents.agent.turn(ctx.task)
    ctx.human.ask("Done?")

flow(main, agents = {"agent": agent()})
`

func init() { measurements["attach"] = attaching }

// attaching measures what a front end does on arriving at a live run: it joins,
// reads the last events, and gets the status.
func attaching(l *lab) ([]figure, error) {
	if err := os.WriteFile(l.path("work/.hmz/flows/waiting.star"), []byte(waitingFlow), 0o600); err != nil {
		return nil, err
	}
	hmz := filepath.Join(l.bin, "hmz")
	var jobs []func() error
	for _, events := range []int{1_000_000, 1_000} {
		start := l.command(hmz, "exec", "--detach", "-f", "waiting", "-a", "claude", strconv.Itoa(events))
		printed, err := start.Output()
		if err != nil {
			return nil, explain(start, err)
		}
		epic := strings.TrimSpace(string(printed))
		defer l.command(hmz, "epic", "stop", epic).Run() //nolint:errcheck // the measurement's own error says more

		// The first round, which is not counted, waits for the turn.
		jobs = append(jobs, func() error { return l.attach(hmz, epic) })
	}
	ms, err := medians(21, jobs...)
	if err != nil {
		return nil, err
	}
	return []figure{{name: "attach to 1,000,000 events", unit: "ms", value: ms[0], baseline: ms[1], against: "1,000 events", target: 2}}, nil
}

// attach returns once a follower has shown the last events and the open question.
func (l *lab) attach(hmz, epic string) error {
	cmd := l.command(hmz, "epic", "log", "-f", "--tail", "500", epic)
	cmd.Stderr = nil
	told, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	line, err := bufio.NewReader(told).ReadString('\n')
	_, _ = cmd.Process.Kill(), cmd.Wait()
	if !strings.Contains(line, "hmz epic answer") {
		return errors.Join(fmt.Errorf("%s saw no question: %q", cmd, line), err)
	}
	return nil
}
