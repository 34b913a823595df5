package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

func init() {
	measurements["unchanged"] = unchangedTurn
	measurements["diff"] = largeRepository
}

// unchangedTurn measures what it costs a further turn to learn that it has changed nothing.
func unchangedTurn(l *lab) ([]figure, error) {
	const few, many = 50, 550
	if err := run(l.command("sh", "-ec", `cp -r . ../plain; rm -rf ../plain/.git`)); err != nil {
		return nil, err
	}
	turns := func(folder string, n int) func() error {
		return func() error {
			cmd := l.many("1", fmt.Sprint("turns=", n))
			cmd.Dir = l.path(folder)
			output, err := cmd.Output()
			if taken := strings.Count(string(output), `"kind":"ends"`); err == nil && taken != n {
				err = fmt.Errorf("%d of %d turns were taken", taken, n)
			}
			return explain(cmd, err)
		}
	}
	ms, err := medians(5, turns("work", few), turns("work", many), turns("plain", few), turns("plain", many))
	if err != nil {
		return nil, err
	}
	const toMicroseconds = 1000.0 / (many - few)
	return []figure{{
		name: "a turn that changes nothing", unit: "µs", value: (ms[1] - ms[0]) * toMicroseconds,
		baseline: (ms[3] - ms[2]) * toMicroseconds, against: "one outside git", target: 2,
	}}, nil
}

const roundsFlow = `"""Edits a file in each of so many rounds: in a turn, or before a fingerprint."""

def main(ctx):
    session = ctx.agents.agent.session()
    seen = {}
    for round in range(ctx.params.rounds):
        if ctx.task == "turn":
            session.turn("edit %d" % round)
        else:
            ctx.workspace.write("src/0/0.js", "round %d\n" % round)
            seen[ctx.workspace.fingerprint()] = True
    if ctx.task != "turn" and len(seen) != ctx.params.rounds:
        fail("an edit left the fingerprint as it was")

flow(main, agents = {"agent": agent()}, params = {"rounds": param.int(1)})
`

// largeRepository measures a further turn that edits one file of 100,000, and a further fingerprint after such an edit.
func largeRepository(l *lab) ([]figure, error) {
	const count, eachFolder, rounds = 100_000, 50, 35
	files := map[string]string{".hmz/flows/rounds.star": roundsFlow}
	for i := range count {
		// The files of a folder are alike, or git would take most of the time to store them.
		files[fmt.Sprintf("src/%d/%d.js", i/eachFolder, i)] = strings.Repeat(fmt.Sprintf("export const value%d = %[1]d\n", i/eachFolder), 10)
	}
	c, err := l.newCheckout("large", files)
	if err != nil {
		return nil, err
	}
	ms := map[string]float64{}
	for _, op := range []string{"turn", "fingerprint"} {
		cmd := l.command(filepath.Join(l.bin, "hmz"), "exec", "-f", "rounds", "-a", "claude", "-p", fmt.Sprint("rounds=", rounds), op)
		cmd.Dir = c.dir
		if err := run(cmd); err != nil {
			return nil, err
		}
		if ms[op], err = roundTime(l, op, rounds); err != nil {
			return nil, err
		}
	}
	status, err := medians(7, func() error { return run(c.shell("exec git status --porcelain")) })
	if err != nil {
		return nil, err
	}
	if err := checkPatches(l, rounds); err != nil {
		return nil, err
	}
	const against = "git status"
	return []figure{
		{name: "a turn with its diff in 100,000 files", unit: "ms", value: ms["turn"], baseline: status[0], against: against, target: 1},
		{name: "a fingerprint of 100,000 files", unit: "ms", value: ms["fingerprint"], baseline: status[0], against: against, target: 1.5},
	}, nil
}

// roundTime returns the mean milliseconds from one step of a kind to the next, in the lab's
// only run that has such steps. It leaves out the first rounds, which learn the tree.
func roundTime(l *lab, op string, rounds int) (float64, error) {
	const first = 4
	logs, err := filepath.Glob(l.path("home/.hmz/epics/*/*/steps.jsonl"))
	if err != nil {
		return 0, err
	}
	var starts []float64
	for _, name := range logs {
		log, err := os.ReadFile(name)
		if err != nil {
			return 0, err
		}
		for line := range bytes.Lines(log) {
			var step struct {
				At float64
				Op string
			}
			if json.Unmarshal(line, &step) == nil && step.Op == op {
				starts = append(starts, step.At)
			}
		}
	}
	if len(starts) != rounds {
		return 0, fmt.Errorf("the epics have %d steps of the kind %s, and not %d", len(starts), op, rounds)
	}
	return (starts[rounds-1] - starts[first]) * 1000 / float64(rounds-1-first), nil
}

// checkPatches makes sure that the lab's epics have that many patches, each of one added line.
func checkPatches(l *lab, wanted int) error {
	patches, _ := filepath.Glob(l.path("home/.hmz/epics/*/*/diffs/*.patch")) // the pattern is sound
	if len(patches) != wanted {
		return fmt.Errorf("%d of %d turns have a patch", len(patches), wanted)
	}
	for _, name := range patches {
		patch, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		if strings.Count(string(patch), "\n+edit ") != 1 {
			return fmt.Errorf("%s is not the patch of one edit:\n%s", name, patch)
		}
	}
	return nil
}
