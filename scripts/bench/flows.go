package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

func init() { measurements["flows"] = listFlows }

// listFlows measures how `hmz flow list` grows with the flows, half of which
// are the project's and half installed. It fails if an adapter is started.
func listFlows(l *lab) ([]figure, error) {
	tripped := l.path("adapter-started")
	if err := writeFile(l.path("tripwire/hmz-plugin-claude"), "#!/bin/sh\ntouch "+tripped+"\n"); err != nil {
		return nil, err
	}
	var jobs []func() error
	for _, count := range []int{1000, 100} {
		root := l.path(fmt.Sprint("flows", count))
		if err := writeFlows(root, count); err != nil {
			return nil, err
		}
		jobs = append(jobs, func() error {
			cmd := l.command(filepath.Join(l.bin, "hmz"), "flow", "list")
			cmd.Dir, cmd.Env = root, append(cmd.Env, "HUMANIZE_HOME="+root+"/home", "PATH="+l.path("tripwire")+":/usr/bin:/bin")
			listing, err := cmd.Output()
			if listed := strings.Count(string(listing), "Takes one turn."); err == nil && listed != count {
				err = fmt.Errorf("it listed %d of %d flows", listed, count)
			}
			return explain(cmd, err)
		})
	}
	ms, err := medians(21, jobs...)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(tripped); err == nil {
		return nil, errors.New("hmz flow list started an adapter")
	}
	return []figure{{name: "list 1,000 flows", unit: "ms", value: ms[0], baseline: ms[1], against: "100 flows", target: 11}}, nil
}

func writeFlows(root string, count int) error {
	for i := range count / 2 {
		installed := fmt.Sprintf("%s/home/flowverses/team/installed/theirs%d/", root, i)
		if err := errors.Join(
			writeFile(fmt.Sprintf("%s/.hmz/flows/ours%d.star", root, i), oneTurnFlow),
			writeFile(installed+"flow.star", oneTurnFlow),
			writeFile(installed+".installed.json", fmt.Sprintf(`{"verse": "team", "name": "theirs%d", "version": "1.0.0"}`, i)),
		); err != nil {
			return err
		}
	}
	return nil
}

func writeFile(path, text string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700))
}
