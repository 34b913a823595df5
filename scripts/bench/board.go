package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
)

func init() { measurements["board"] = readingBoards }

const itemsFlow = `"""Takes so many turns in one session, and makes each an item."""

def main(ctx):
    session = ctx.agents.worker.session()
    each(range(ctx.params.turns), lambda _: session.turn(ctx.task), limit = 1)

flow(main, agents = {"worker": agent()}, params = {"turns": param.int(1)})
`

// readingBoards measures how long the web takes to give the first 100 items of a run's board. Each
// turn is an item of its own, which is the worst case.
func readingBoards(l *lab) ([]figure, error) {
	if err := writeFile(l.path("work/.hmz/flows/items.star"), itemsFlow); err != nil {
		return nil, err
	}
	hmz := filepath.Join(l.bin, "hmz")
	var jobs []func() error
	for _, turns := range []int{10_000, 100} {
		home := l.path(fmt.Sprint("board", turns))
		command := func(args ...string) *exec.Cmd {
			cmd := l.command(hmz, args...)
			cmd.Env = append(cmd.Env, "HUMANIZE_HOME="+home)
			return cmd
		}
		if err := run(command("exec", "--json", "-f", "items", "-a", "claude", "-p", fmt.Sprint("turns=", turns), "1")); err != nil {
			return nil, err
		}
		epics, _ := filepath.Glob(filepath.Join(home, "epics", "*", "2*"))
		if len(epics) != 1 {
			return nil, fmt.Errorf("%s has %d epics, not one", home, len(epics))
		}
		server := command("web", "--no-open")
		page, err := serverPage(server, "/api/runs/"+filepath.Base(epics[0])+"/board?limit=100", fmt.Sprint(`"done":`, turns))
		if server.Process != nil {
			defer func() { _, _ = server.Process.Kill(), server.Wait() }()
		}
		if err != nil {
			return nil, explain(server, err)
		}
		jobs = append(jobs, page)
	}
	ms, err := medians(21, jobs...)
	if err != nil {
		return nil, err
	}
	return []figure{{name: "board of 10,000 turns, web", unit: "ms", value: ms[0], baseline: ms[1], against: "100 turns", target: 3}}, nil
}
