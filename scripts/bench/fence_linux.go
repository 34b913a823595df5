package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func init() {
	measurements["fence"] = fencedStart
	measurements["build"] = fencedBuild
}

// fenced returns a command that may write only the workspace and the lab's TMPDIR.
func (l *lab) fenced(online bool, argv ...string) *exec.Cmd {
	policy := fmt.Sprintf(`{"read": ["/"], "write": [%q], "tmp": %q, "online": %t}`, l.path("work"), l.path("tmp"), online)
	return l.command(filepath.Join(l.bin, "hmz"), append([]string{"internal", "fence", "--policy", policy, "--"}, argv...)...)
}

const commandsFlow = `"""Runs true so many times."""

def main(ctx):
    for _ in range(ctx.params.times):
        ctx.workspace.exec(["true"], check = True)

flow(main, workspace = env(online = %q), params = {"times": param.int(0)})
`

// fencedStart measures what it costs to put a fence up and take it down: for a
// command of a run, and with a start of hmz itself.
func fencedStart(l *lab) (figures []figure, err error) {
	bubblewrap, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, errors.New("the baseline is bubblewrap; install it with `apt-get install bubblewrap`")
	}
	const times = 20
	commands := func(times int) error {
		return run(l.command(filepath.Join(l.bin, "hmz"), "exec", "-f", "commands", "-p", fmt.Sprint("times=", times)))
	}
	for _, network := range []struct{ name, level string }{{"online", "all"}, {"offline", "none"}} {
		if err := os.WriteFile(l.path("work/.hmz/flows/commands.star"), fmt.Appendf(nil, commandsFlow, network.level), 0o600); err != nil {
			return nil, err
		}
		args := []string{
			"--unshare-user", "--unshare-pid", "--unshare-ipc", "--new-session", "--die-with-parent", "--cap-drop", "ALL",
			"--ro-bind", "/", "/", "--bind", l.path("work"), l.path("work"), "--bind", l.path("tmp"), l.path("tmp"), "--dev", "/dev", "--proc", "/proc",
		}
		if network.level == "none" {
			args = append(args, "--unshare-net")
		}
		ms, err := medians(31,
			func() error { return commands(1 + times) },
			func() error { return commands(1) },
			func() error { return run(l.fenced(network.level == "all", "true")) },
			func() error { return run(l.command(bubblewrap, append(args, "true")...)) },
		)
		if err != nil {
			return nil, err
		}
		figures = append(figures,
			figure{name: "fenced true in a run, " + network.name, unit: "ms", value: (ms[0] - ms[1]) / times, baseline: ms[3], against: "bubblewrap", target: 2.7},
			figure{name: "hmz internal fence true, " + network.name, unit: "ms", value: ms[2], baseline: ms[3], against: "bubblewrap", target: 3.6},
		)
	}
	return figures, nil
}

const program = `package main

import "fmt"

func main() { fmt.Println() }
`

// fencedBuild measures what a fence adds to work that opens many files and starts many processes.
func fencedBuild(l *lab) ([]figure, error) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(l.path("work/main.go"), []byte(program), 0o600); err != nil {
		return nil, err
	}
	argv := []string{filepath.Join(strings.TrimSpace(string(root)), "bin", "go"), "build", "-o", l.path("tmp/program"), "main.go"}
	cold := func(cmd *exec.Cmd) error {
		cmd.Env = append(cmd.Env, "GOCACHE="+l.path("tmp/gocache"), "CGO_ENABLED=0", "GOTOOLCHAIN=local", "GOPROXY=off")
		return errors.Join(run(cmd), os.RemoveAll(l.path("tmp/gocache")), os.Remove(l.path("tmp/program")))
	}
	ms, err := medians(5,
		func() error { return cold(l.fenced(true, argv...)) },
		func() error { return cold(l.command(argv[0], argv[1:]...)) },
	)
	if err != nil {
		return nil, err
	}
	return []figure{{name: "fenced go build", unit: "ms", value: ms[0], baseline: ms[1], against: "unfenced", target: 1.05}}, nil
}
