package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"hmz.local/sdk/plugin/testmodel"
)

func init() {
	measurements["steps"] = sixSteps
	offlineJobs["steps"] = timeSteps
}

const steps = 6

// sixSteps measures a loop as people run one: each step is a new session of real claude, and changes a file.
func sixSteps(l *lab) ([]figure, error) {
	ms, err := l.withRealClaude("steps")
	if err != nil {
		return nil, err
	}
	return []figure{{name: "six steps on real claude", unit: "ms", value: ms[0], baseline: ms[1], against: "six bare calls", target: 1.12}}, nil
}

func timeSteps(l *lab) ([]float64, error) {
	model, err := testmodel.Start()
	if err != nil {
		return nil, err
	}
	defer model.Close()
	const prompt = "RUN<<echo step | tee -a README.md>>"
	// countSteps runs the commands, and checks that the file has gained a line for each step.
	done := 0
	countSteps := func(cmds ...*exec.Cmd) error {
		for _, cmd := range cmds {
			if err := run(onModel(cmd, model.URL)); err != nil {
				return err
			}
		}
		done += steps
		text, err := os.ReadFile(l.path("work/README.md"))
		if taken := strings.Count(string(text), "step\n"); err == nil && taken != done {
			err = fmt.Errorf("the file shows %d steps of %d", taken, done)
		}
		return err
	}
	return medians(5,
		func() error {
			params := fmt.Sprintf("rounds=%d,pause=0s,budget.duration=1h", steps)
			return countSteps(l.command(filepath.Join(l.bin, "hmz"), "exec", "-f", "ralph_loop", "-a", "claude@env", "-p", params, prompt))
		},
		func() error {
			var calls []*exec.Cmd
			for range steps {
				calls = append(calls, l.bareClaude(prompt))
			}
			return countSteps(calls...)
		},
	)
}
