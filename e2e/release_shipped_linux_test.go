package e2e

import (
	"flag"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// shippedRunsDir holds, for each release, a home with killed runs of its shipped flows.
const shippedRunsDir = "testdata/shipped-runs"

var writeShippedRuns = flag.String("write-shipped-runs", "", "have TestWriteShippedRuns write testdata/shipped-runs/`N`")

// TestWriteShippedRuns kills ralph_loop in its second round, and plan in its third
// item, after one item has landed and one has failed.
func TestWriteShippedRuns(t *testing.T) {
	if *writeShippedRuns == "" {
		t.Skip("runs only with -write-shipped-runs")
	}
	release := filepath.Join(shippedRunsDir, *writeShippedRuns)
	if _, err := os.Stat(release); err == nil {
		t.Fatalf("%s exists, and a release's folder never changes; give the next number", release)
	}
	s := newReleaseStage(t)
	must(t, os.CopyFS(s.dir, os.DirFS("testdata/gardener")))
	s.run("sh", "/mnt/setup.sh")
	exists := func(pattern string) func() bool {
		return func() bool {
			found, _ := filepath.Glob(filepath.Join(s.dir, pattern)) // the patterns are sound
			return len(found) > 0
		}
	}
	s.killWhen(exists("project/second.log"), "", "hmz", "exec", "-f", "ralph_loop", "-a", "scripted//mnt/home/looper.yaml",
		"-p", "rounds=3", "-p", "pause=0", "-b", "duration=1h", "Weed the garden")
	s.killWhen(exists("home/.hmz/envs/*/worktrees/*/cherries"), "", "hmz", "exec", "-f", "plan",
		"-a", "worker=scripted//mnt/home/worker.yaml", "-a", "reviewer=scripted//mnt/home/reviewer.yaml",
		"-p", "check=test ! -e rotten", "-p", "rounds=1", "-p", "on_failure=skip", "Don't hurry")
	s.save(release)
	wantNothingLocal(t, release, s.dir)
}

func TestTheFirstReleasesShippedRunsGoOn(t *testing.T) {
	t.Parallel()
	s := newReleaseStage(t)
	s.restore(filepath.Join(shippedRunsDir, "1"))
	must(t, os.WriteFile(filepath.Join(s.dir, "home/worker.yaml"), []byte("- run: echo picked >>basket\n"), 0o644))

	// Today's loop asks for the same effects, so it resumes. The round that was cut off runs again.
	s.run("hmz", "exec", "--resume", "-f", "ralph_loop")
	if rounds := s.run("cat", "rounds.log"); rounds != strings.Repeat("round\n", 4) {
		t.Errorf("the loop's turns wrote %q, want one finished, one cut off and two more", rounds)
	}

	// Today's plan does not, so hmz names the work and touches nothing.
	before := contents(t, filepath.Join(s.dir, "home/.hmz"))
	refused := s.project.Wait(s.command("hmz", "exec", "--resume", "-f", "plan"))
	advice := regexp.MustCompile(`(?s)in the worktree (\S+)\n.*on the branch (\S+)\n.*\n +(hmz exec -f plan [^\n]+)\n`).FindStringSubmatch(refused.Stderr)
	if refused.Code != 2 || advice == nil {
		t.Fatalf("the resume gave %+v", refused)
	}
	if !maps.Equal(before, contents(t, filepath.Join(s.dir, "home/.hmz"))) {
		t.Error("the refusal has changed the home")
	}
	worktree, branch, command := advice[1], advice[2], advice[3]

	// The command that it gives does the items that are left, and the old work stays.
	s.run("sh", "-c", command)
	if landed := s.run("git", "show", "main:PLAN.md", "main:basket"); landed != "- [x] Apples\n- [x] Beans\n- [x] Cherries\npicked\npicked\n" {
		t.Errorf("the plan and the basket are now %q", landed)
	}
	if kept := s.run("cat", worktree+"/cherries") + s.run("git", "show", branch+":rotten"); kept != "half\nbeans\n" {
		t.Errorf("the worktree and the branch hold %q", kept)
	}
}

// Since the second release an epic keeps its flow's source, so both runs go on.
func TestTheSecondReleasesShippedRunsGoOn(t *testing.T) {
	t.Parallel()
	s := newReleaseStage(t)
	s.restore(filepath.Join(shippedRunsDir, "2"))
	must(t, os.WriteFile(filepath.Join(s.dir, "home/worker.yaml"), []byte("- run: rm -f rotten; echo picked | tee -a basket\n"), 0o644))

	s.run("hmz", "exec", "--resume", "-f", "ralph_loop")
	if rounds := s.run("cat", "rounds.log"); rounds != strings.Repeat("round\n", 4) {
		t.Errorf("the loop's turns wrote %q, want one finished, one cut off and two more", rounds)
	}
	s.run("hmz", "exec", "--resume", "-f", "plan")
	if landed := s.run("git", "show", "main:PLAN.md"); landed != "- [x] Apples\n- [x] Beans\n- [x] Cherries\n" {
		t.Errorf("the plan is now %q", landed)
	}
}
