package main

import (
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
	const count, eachFolder, few, many = 100_000, 50, 4, 14
	files := map[string]string{".hmz/flows/rounds.star": roundsFlow}
	for i := range count {
		// The files of a folder are alike, or git would take most of the time to store them.
		files[fmt.Sprintf("src/%d/%d.js", i/eachFolder, i)] = strings.Repeat(fmt.Sprintf("export const value%d = %[1]d\n", i/eachFolder), 10)
	}
	c, err := l.newCheckout("large", files)
	if err != nil {
		return nil, err
	}
	rounds := func(kind string, n int) func() error {
		return func() error {
			cmd := l.command(filepath.Join(l.bin, "hmz"), "exec", "-f", "rounds", "-a", "claude", "-p", fmt.Sprint("rounds=", n), kind)
			cmd.Dir = c.dir
			return run(cmd)
		}
	}
	const repeats = 3
	ms, err := medians(repeats, rounds("turn", few), rounds("turn", many), rounds("fingerprint", few), rounds("fingerprint", many))
	if err != nil {
		return nil, err
	}
	status, err := medians(7, func() error { return run(c.shell("exec git status --porcelain")) })
	if err != nil {
		return nil, err
	}
	if err := checkPatches(l, (repeats+1)*(few+many)); err != nil {
		return nil, err
	}
	const against = "git status"
	return []figure{
		{name: "a turn with its diff in 100,000 files", unit: "ms", value: (ms[1] - ms[0]) / (many - few), baseline: status[0], against: against, target: 1},
		{name: "a fingerprint of 100,000 files", unit: "ms", value: (ms[3] - ms[2]) / (many - few), baseline: status[0], against: against, target: 1.5},
	}, nil
}

// checkPatches makes sure that the lab's epics have that many patches, each of one added line.
func checkPatches(l *lab, wanted int) error {
	patches, err := filepath.Glob(l.path("home/.hmz/epics/*/*/diffs/*.patch"))
	if err != nil || len(patches) != wanted {
		return fmt.Errorf("%d of %d turns have a patch (%v)", len(patches), wanted, err)
	}
	for _, name := range patches {
		patch, err := os.ReadFile(name)
		if err != nil || strings.Count(string(patch), "\n+edit ") != 1 {
			return fmt.Errorf("%s is not the patch of one edit (%v):\n%s", name, err, patch)
		}
	}
	return nil
}
