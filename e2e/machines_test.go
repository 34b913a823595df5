package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
)

func TestEveryMachine(t *testing.T) {
	t.Parallel()
	suite := filepath.Join(rig.Checkout(), "e2e/testdata/machines/suite.star")
	for _, backend := range []string{"local", "ssh", "docker", "swarm", "slurm"} {
		t.Run(backend, func(t *testing.T) {
			skipAsSlow(t, "swarm", "slurm")
			t.Parallel()
			p := newProject(t)
			target, workdir := targetFor(t, p, backend), filepath.Join(sandbox.TempDir(t), `-it's a "folder", $x`)
			p.Wait(p.Exec("git", "init", "--quiet", "--", workdir))
			vars := []string{"--var", "NAMED=1", "--ve", "CHECKS=2", "--ae", "AGENTS=3"}
			killAt(t, p, filepath.Join(p.Dir, "midway"), append(vars, "-f", suite, "-a", "scripted", "-e", "there="+target.spec+workdir)...)
			p.Write("go", "")
			ended := execute(t, p, 0, append(vars, "--resume")...)
			if !there(filepath.Join(epicDir(t, p, ended.Epic), "sessions/scripted/sessions/*.jsonl")) {
				t.Error("the conversation did not come home")
			}
			if left := target.left() + filesUnder(filepath.Join(p.Home, ".hmz/envs")); left != "" {
				t.Errorf("it left behind:\n%s", left)
			}
		})
	}
}

func TestBestOfSpreadsItsTries(t *testing.T) {
	skipUnlessAllProjects(t) // eight jobs or services are slow to start
	t.Parallel()
	for _, backend := range []string{"swarm", "slurm"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			target := targetFor(t, p, backend)
			p.Write("worker.yaml", `[{run: "sleep 1; echo ${SLURM_JOB_ID:-$(hostname)} >where"}]`)
			p.Write("judge.yaml", `[{value: {winner: 1, why: first}}]`)
			first := startDoomed(t, p, "-f", "best_of", "-a", "worker=scripted/worker.yaml,judge=scripted/judge.yaml", "-p", "n=8,check=test -s where", "-e", "pool="+target.spec, "task")
			turns := 0
			first.read(func(line printed) bool {
				if line.Kind == "result" {
					turns++
				}
				return turns == 4
			})
			first.kill()
			for _, line := range first.read(nil) {
				if line.Kind == "result" {
					turns++
				}
			}
			if _, stderr := first.wait(); !strings.Contains(stderr, "waiting") && !strings.Contains(stderr, "pending") || target.left() == "" {
				t.Fatalf("no try waited, or the kill left no machine to clear away:\n%s", stderr)
			}

			resumed := p.Run("exec", "--json", "--resume")
			if ended := endingOf(t, resumed); resumed.Code != 0 || !strings.Contains(fmt.Sprint(ended.Value), "files:[where]") || strings.Contains(resumed.Stderr, "is out") {
				t.Fatalf("ended %+v\n%s", ended, resumed.Stderr)
			}
			// One whose result was journaled but not yet shown is in neither count.
			if all := turns + strings.Count(resumed.Stdout, `"kind":"result"`); all > 9 || all < 6 {
				t.Errorf("there were %d turns, want 8 and the judge's", all)
			}
			if host, _ := os.Hostname(); strings.TrimSpace(p.Read("where")) == host {
				t.Error("the try ran here")
			}
			if left := target.left() + filesUnder(filepath.Join(p.Home, ".hmz/envs")); left != "" {
				t.Errorf("it left behind:\n%s", left)
			}
		})
	}
}

func TestAContainerSparesWorktreesAndNeverWaitsForItself(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	target, mine := targetFor(t, p, "docker"), filepath.Join(sandbox.TempDir(t), "mine")
	settings := filepath.Join(p.Home, ".hmz", "settings.yaml")
	saved, _ := os.ReadFile(settings)
	must(t, os.WriteFile(settings, []byte(strings.Replace(string(saved), "max_containers: 3", "max_containers: 1", 1)), 0o600))
	p.Wait(p.Exec("git", "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "--allow-empty", "-m", "first"))
	p.Wait(p.Exec("git", "worktree", "add", mine))
	p.Write("box.star", `
def main(ctx):
    ctx.envs.box.exec("git worktree prune")
    ctx.envs.box.worktree().write("work", "kept")
    return attempt(ctx.envs.box.instance).error.message

flow(main, envs = {"box": env()})
`)
	if ended := execute(t, p, 0, "-f", "./box.star", "-e", "box="+target.spec+"/./"); !strings.Contains(fmt.Sprint(ended.Value), "this run's own") {
		t.Errorf("an instance that could never fit gave %v", ended.Value)
	}
	if status := p.Wait(p.Exec("git", "-C", mine, "status")); status.Code != 0 {
		t.Errorf("the user's worktree: %s", status.Stderr)
	}
	if !there(filepath.Join(p.Home, ".hmz/envs/mirrors/*/*/worktrees/*/work")) {
		t.Error("the container's worktree is lost")
	}
}
