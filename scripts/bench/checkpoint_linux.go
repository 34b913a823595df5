package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

func init() { measurements["checkpoint"] = unchangedCheckpoint }

const checkpointFiles = 100_000

// unchangedCheckpoint times a flow that does nothing, with its two checkpoints and without them.
func unchangedCheckpoint(l *lab) ([]figure, error) {
	files := map[string]string{"nothing.star": "flow(lambda ctx: None)\n"}
	for i := range checkpointFiles {
		files[fmt.Sprintf("src/%d/%d/%d.js", i/filesAFolder/filesAFolder, i/filesAFolder, i)] = strings.Repeat(fmt.Sprintf("export const value%d = %[1]d\n", i), 10)
	}
	c, err := l.newCheckout("checkpointed", files)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(c.dir)
	if err := os.MkdirAll(l.path("off"), 0o700); err != nil {
		return nil, err
	}
	if err := os.WriteFile(l.path("off/settings.yaml"), []byte("checkpoints: false\n"), 0o600); err != nil {
		return nil, err
	}
	runIn := func(home string) func() error {
		return func() error {
			cmd := c.command(filepath.Join(c.bin, "hmz"), "exec", "-f", "./nothing.star")
			cmd.Dir, cmd.Env = c.dir, append(cmd.Env, "HUMANIZE_HOME="+l.path(home))
			return run(cmd)
		}
	}
	status := func() error {
		cmd := c.command("git", "status")
		cmd.Dir = c.dir
		return run(cmd)
	}
	ms, err := medians(11, runIn("on"), runIn("off"), status)
	if err != nil {
		return nil, err
	}
	return []figure{{name: "a checkpoint of 100,000 unchanged files", unit: "ms", value: (ms[0] - ms[1]) / 2, baseline: ms[2], against: "git status", target: 3}}, nil
}
