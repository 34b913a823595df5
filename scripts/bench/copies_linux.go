package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

func init() {
	measurements["copy"] = usableCopy
	measurements["rebuild"] = rebuildInCopy
}

const (
	trackedFiles = 10_000
	ignoredFiles = 50_000
	filesAFolder = 50
)

// copyFlow runs its task in the workspace, or in a copy of it that stays.
const copyFlow = `
def main(ctx):
    kinds = {"none": lambda: ctx.workspace, "worktree": ctx.workspace.worktree, "clone": ctx.workspace.clone}
    halt(kinds[ctx.params.kind]().exec(ctx.task, check = True).stdout)

flow(main, params = {"kind": param.string()})
`

// inCopy runs a script in a copy of that kind, and returns what hmz then says. The
// flow halts, since a run that ends well would go on to remove a clone.
func (c checkout) inCopy(kind, script string) (string, error) {
	if err := writeFile(c.path("copy.star"), copyFlow); err != nil {
		return "", err
	}
	cmd := c.command(filepath.Join(c.bin, "hmz"), "exec", "-f", c.path("copy.star"), "-p", "kind="+kind, script+"; echo usable")
	cmd.Dir = c.dir
	err := cmd.Run()
	said := fmt.Sprint(cmd.Stderr)
	if !strings.Contains(said, "failed -- ") || !strings.Contains(said, "usable\n") {
		return "", explain(cmd, errors.Join(err, errors.New("the script did not end well")))
	}
	return said, nil
}

// usableCopy measures the time until a command has read an ignored file in a new copy.
func usableCopy(l *lab) ([]figure, error) {
	files := map[string]string{".gitignore": "node_modules/\n"}
	for i := range trackedFiles {
		files[fmt.Sprintf("src/%d/%d.js", i/filesAFolder, i)] = strings.Repeat(fmt.Sprintf("export const value%d = %[1]d\n", i), 40)
	}
	for i := range ignoredFiles {
		files[fmt.Sprintf("node_modules/%d/%d.js", i/filesAFolder, i)] = strings.Repeat(fmt.Sprintf("exports.value = %d\n", i), 40)
	}
	c, err := l.newCheckout("large", files)
	if err != nil {
		return nil, err
	}
	inCopy := func(kind string) func() error {
		return func() error {
			_, err := c.inCopy(kind, "test -s node_modules/0/0.js")
			return err
		}
	}
	plain := func() error { return run(c.shell(`git worktree add -q --detach "$(mktemp -d)"`)) }
	ms, err := settledMedians(7, inCopy("none"), inCopy("worktree"), inCopy("clone"), plain)
	if err != nil {
		return nil, err
	}
	const against = "git worktree add"
	return []figure{
		{name: "a usable worktree", unit: "ms", value: ms[1] - ms[0], baseline: ms[3], against: against, target: 2},
		{name: "a usable clone", unit: "ms", value: ms[2] - ms[0], baseline: ms[3], against: against, target: 2},
	}, nil
}

// settledMedians is [medians] with the disk synced between the jobs, so that none waits for another's files.
func settledMedians(rounds int, jobs ...func() error) ([]float64, error) {
	var all []func() error
	for _, job := range jobs {
		all = append(all, job, func() error {
			syscall.Sync()
			return nil
		})
	}
	ms, err := medians(rounds, all...)
	var wanted []float64
	for i := 0; i < len(ms); i += 2 {
		wanted = append(wanted, ms[i])
	}
	return wanted, err
}

// rebuildInCopy counts the packages that Go compiles in a new worktree of a checkout that has been built.
func rebuildInCopy(l *lab) ([]figure, error) {
	files := map[string]string{"go.mod": "module example.test/bench\n\ngo 1.22\n"}
	for i := range 20 {
		files[fmt.Sprintf("p%d/p.go", i)] = fmt.Sprintf("package p\n\nfunc Value() int { return %d }\n", i)
	}
	c, err := l.newCheckout("module", files)
	if err != nil {
		return nil, err
	}
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return nil, err
	}
	build := fmt.Sprintf("GOTOOLCHAIN=local GOPROXY=off %q build -v ./... 2>&1", filepath.Join(strings.TrimSpace(string(goroot)), "bin", "go"))
	if err := run(c.shell(build)); err != nil {
		return nil, err
	}
	plain, err := c.shell(`tree=$(mktemp -d); git worktree add -q --detach "$tree"; cd "$tree"; ` + build).Output()
	if err != nil {
		return nil, err
	}
	said, err := c.inCopy("worktree", build+" || exit")
	compiled := func(output string) float64 { return float64(strings.Count(output, "example.test/bench/p")) }
	return []figure{{name: "Go packages compiled again in a worktree", unit: "packages", value: compiled(said), baseline: compiled(string(plain)), against: "git worktree add", target: 0}}, err
}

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
