package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func init() { measurements["turn"] = oneTurn }

// oneTurn measures the fixed cost of a run, from its start to its exit.
func oneTurn(l *lab) ([]figure, error) {
	ms, err := medians(51,
		func() error { return run(l.hmz(1, "--no-fence")) },
		func() error { return run(l.hmz(1)) },
		func() error { return run(l.bare(1)) },
	)
	if err != nil {
		return nil, err
	}
	return []figure{
		{name: "one turn, unfenced", unit: "ms", value: ms[0], baseline: ms[2], against: "bare driver", target: 12},
		{name: "one turn, fenced", unit: "ms", value: ms[1], baseline: ms[2], against: "bare driver", target: 14},
	}, nil
}

const manyEvents = 200_000

func init() { measurements["events"] = eventStream }

// eventStream measures the way from the CLI's output to the epic and to --json.
func eventStream(l *lab) ([]figure, error) {
	ms, err := medians(5,
		func() error {
			var printed lineCounter
			cmd := l.hmz(manyEvents, "--json")
			cmd.Stdout = &printed
			if err := run(cmd); err != nil {
				return err
			}
			if printed < manyEvents {
				return fmt.Errorf("hmz printed %d lines for %d events", printed, manyEvents)
			}
			return nil
		},
		func() error { return run(l.bare(manyEvents)) },
	)
	if err != nil {
		return nil, err
	}
	return []figure{{name: "200,000 events", unit: "ms", value: ms[0], baseline: ms[1], against: "bare driver", target: 3}}, nil
}

type lineCounter int

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte("\n")))
	return len(p), nil
}

func init() { measurements["pinned"] = pinnedTurn }

const crowd = 20

// pinnedTurn measures what many adapters and a lock file add to a warm run.
func pinnedTurn(l *lab) ([]figure, error) {
	if err := os.CopyFS(l.path("pinned"), os.DirFS(l.path("work"))); err != nil {
		return nil, err
	}
	for i := range crowd {
		describe := fmt.Appendf(nil, "#!/bin/sh\necho '{\"name\":\"other%d\",\"version\":\"1.0.0\",\"protocol\":1}'\n", i)
		if err := os.WriteFile(l.path(fmt.Sprintf("pinned/hmz-plugin-other%d", i)), describe, 0o700); err != nil {
			return nil, err
		}
	}
	crowded := func(cmd *exec.Cmd) error {
		cmd.Dir = l.path("pinned")
		cmd.Env[0] = strings.Replace(cmd.Env[0], "PATH=", "PATH="+cmd.Dir+":", 1)
		return run(cmd)
	}
	if err := crowded(l.command(filepath.Join(l.bin, "hmz"), "plugin", "pin")); err != nil {
		return nil, err
	}
	ms, err := medians(51,
		func() error { return crowded(l.hmz(1)) },
		func() error { return run(l.hmz(1)) },
	)
	if err != nil {
		return nil, err
	}
	return []figure{{name: "20 pinned adapters", unit: "ms", value: ms[0], baseline: ms[1], against: "no lock file", target: 1.2}}, nil
}
