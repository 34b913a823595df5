package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const oneTurnFlow = `"""Takes one turn."""

def main(ctx):
    return ctx.agents.agent.turn(ctx.task).text

flow(main, agents = {"agent": agent()})
`

const manyFlow = `"""Takes so many turns in each of so many sessions at once."""

def main(ctx):
    def talk():
        session = ctx.agents.agent.session()
        for _ in range(ctx.params.turns):
            session.turn(ctx.task)
    parallel([talk] * ctx.params.branches)

flow(main, agents = {"agent": agent()}, params = {"turns": param.int(1), "branches": param.int(1)})
`

// A lab is a throwaway home and workspace, where the only claude on PATH is
// the stand-in. The workspace is a small git repository.
type lab struct {
	root string
	bin  string // holds hmz and its adapters
}

func newLab(bin string) (*lab, error) {
	bin, err := filepath.Abs(bin)
	if err != nil {
		return nil, err
	}
	root, err := os.MkdirTemp("/tmp", "hmz-bench") // short, for unix sockets
	if err != nil {
		return nil, err
	}
	l := &lab{root: root, bin: bin}
	if err := l.buildPrograms(); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

// buildPrograms builds the stand-in and the baselines.
func (l *lab) buildPrograms() error {
	build := exec.Command("go", "build", "-o", l.path("bin")+"/", "hmz.local/scripts/bench/bare", "hmz.local/scripts/bench/standin", "hmz.local/scripts/bench/pinger", "hmz.local/scripts/bench/drain", "hmz.local/scripts/bench/emptyplugin")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building the baseline: %w\n%s", err, output)
	}
	return os.Rename(l.path("bin/standin"), l.path("bin/claude"))
}

// reset gives the lab a new home and workspace, so that no measurement pays for what another has left.
func (l *lab) reset() error {
	// The kernel leaves an overlay's work folder with no rights at all.
	if err := run(exec.Command("chmod", "-R", "u+rwX", l.root)); err != nil {
		return err
	}
	entries, err := os.ReadDir(l.root)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name() == "bin" {
			continue
		}
		if err := os.RemoveAll(l.path(entry.Name())); err != nil {
			return err
		}
	}
	for _, dir := range []string{"home", "tmp"} {
		if err := os.Mkdir(l.path(dir), 0o700); err != nil {
			return err
		}
	}
	if err := writeFile(l.path("home/.gitconfig"), "[user]\nname = bench\nemail = bench@localhost\n"); err != nil {
		return err
	}
	files := smallProject()
	files[".hmz/flows/one_turn.star"] = oneTurnFlow
	files[".hmz/flows/many.star"] = manyFlow
	_, err = l.newCheckout("work", files)
	syscall.Sync()
	return err
}

func (l *lab) close() { os.RemoveAll(l.root) }

func (l *lab) path(rel string) string { return filepath.Join(l.root, rel) }

func (l *lab) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = l.path("work")
	cmd.Env = []string{"PATH=" + l.path("bin") + ":/usr/bin:/bin", "HOME=" + l.path("home"), "TMPDIR=" + l.path("tmp"), "HUMANIZE_PRICES=off"}
	cmd.Stderr = new(strings.Builder)
	return cmd
}

// hmz returns a run of one turn, in which the stand-in emits that many events.
func (l *lab) hmz(events int, flags ...string) *exec.Cmd {
	args := slices.Concat([]string{"exec", "-f", "one_turn", "-a", "claude"}, flags, []string{strconv.Itoa(events)})
	return l.command(filepath.Join(l.bin, "hmz"), args...)
}

// many returns a run of the flow of that name.
func (l *lab) many(prompt, params string, flags ...string) *exec.Cmd {
	args := slices.Concat([]string{"exec", "--json", "-f", "many", "-a", "claude", "-p", params}, flags, []string{prompt})
	return l.command(filepath.Join(l.bin, "hmz"), args...)
}

// bare returns the same turn, taken by the bare driver.
func (l *lab) bare(events int) *exec.Cmd { return l.command(l.path("bin/bare"), strconv.Itoa(events)) }

// explain adds a lab command's name and standard error to its failure.
func explain(cmd *exec.Cmd, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w\n%s", cmd, err, cmd.Stderr)
}

// medians returns the median wall time of each job, in milliseconds. The jobs
// take turns, so that a change in the machine's load falls on all alike. A
// first round, which fills caches, is not counted.
func medians(rounds int, jobs ...func() error) ([]float64, error) {
	times := make([][]float64, len(jobs))
	for range rounds + 1 {
		for i, job := range jobs {
			began := time.Now()
			if err := job(); err != nil {
				return nil, err
			}
			times[i] = append(times[i], time.Since(began).Seconds()*1000)
		}
	}
	var middles []float64
	for _, all := range times {
		middles = append(middles, median(all[1:]))
	}
	return middles, nil
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func run(cmd *exec.Cmd) error { return explain(cmd, cmd.Run()) }

// labVar tells this program, started again, which lab to work in.
const labVar = "HMZ_BENCH_LAB"

// offlineJobs run real CLIs, which must not reach the network.
var offlineJobs = map[string]func(*lab) ([]float64, error){}

// offline runs a job in a network namespace that has only loopback.
func (l *lab) offline(job string, vars ...string) (values []float64, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := l.command("bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent", self, "-bin", l.bin, job)
	cmd.Env = append(append(cmd.Env, labVar+"="+l.root), vars...)
	output, err := cmd.Output()
	if err != nil {
		return nil, explain(cmd, err)
	}
	err = json.Unmarshal(output, &values)
	return values, err
}

// runOffline is the other side of [lab.offline]. It returns the exit status.
func runOffline(l *lab, job string) int {
	values, err := offlineJobs[job](l)
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(values)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}
