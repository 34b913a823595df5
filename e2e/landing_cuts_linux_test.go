package e2e

import (
	"bufio"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

var (
	cutSeed   = flag.Uint64("cut-seed", 1, "seeds how TestCutsLoseNothing cuts each step, and what the user does then")
	cutRounds = flag.Int("cut-rounds", 1, "how often it cuts each step; 5 tries every kind of cut on each")
	cutReads  = flag.Bool("cut-reads", false, "cut the steps that only read too")
	cutChecks = flag.Bool("cut-checks", false, "begin to cut plan at the answer of its worker, so in the hooks and the check too")
	cutEvery  = flag.Int("cut-every", 5, "cut only each Nth of the steps, from one that the seed chooses")
	cutStep   = flag.Int("cut-step", 0, "the only step to cut, if not 0")
)

// The ways to cut a run.
const (
	killHmz  = "SIGKILL of hmz"
	stopHmz  = "SIGTERM"
	killAll  = "SIGKILL of every process"
	fillRepo = "a full disk under the repository"
	fillBoth = "a full disk under the repository and the journal"
)

// stepShim stands before each program that hmz changes a repository with. Once the run has
// come to its landing, it counts the steps, and holds the chosen one up until the test lets it go.
const stepShim = `#!/bin/sh
if [ -e "$CUTS/armed" ]; then
	echo "${0##*/} $*" | { read -r line; echo "$line" >>"$CUTS/steps"; }
	read -r chosen <"$CUTS/chosen"
	count=0
	while read -r _; do count=$((count + 1)); done <"$CUTS/steps"
	if [ "$count" -ge "$chosen" ] && [ ! -e "$CUTS/released" ]; then
		: >"$CUTS/reached"
		until [ -e "$CUTS/released" ]; do sleep 0.01; done
	fi
fi
exec %s "$@"
`

// The work changes files in every way, one of them through a filter.
const (
	cutFiles = `
		seq 30 >shared; seq 3 | tee gone becomes-folder private data.filtered; chmod 600 private
		echo '*.filtered filter=slow' >.gitattributes; git config filter.slow.smudge smudge; git config filter.slow.clean cat
		echo '- [ ] Change' >PLAN.md; echo .env >.gitignore; echo old | tee edited.txt aside
		git add -A; git commit -qm Begin
		git switch -qc side; echo side >aside; git commit -qam Side; git switch -q main
		echo mine | tee edited.txt staged.txt untracked.txt .env; git add staged.txt`
	cutWork = `sed -i 1s/1/one/ shared; rm gone becomes-folder; mkdir becomes-folder; echo new | tee -a becomes-folder/file private data.filtered`

	editElsewhere = `echo meanwhile | tee -a edited.txt untracked.txt; `
	editShared    = `echo meanwhile >>shared; `

	// cutState is the same on whichever branch the user has ended up.
	cutState = `
		git log --format='%T %s %(trailers)' main; git branch --list 'hmz/*'; git worktree list | wc -l
		git status --porcelain --ignored -uall; git diff -U0 HEAD | grep '^[-+]'; git diff --cached --name-status
		cat untracked.txt .env; stat -c %a private; find . -name '*.lock' -o -name '*hmz*'; git fsck --no-dangling --connectivity-only 2>&1
		cat "$CUTS/turns"`
)

// TestCutsLoseNothing cuts real runs at the steps from the last turn to the end, while the
// user edits and switches branch. One resume must give what the unbroken run gave.
func TestCutsLoseNothing(t *testing.T) {
	t.Parallel()
	for flow, last := range map[string]string{"plan": "reviewer", "best_of": "judge"} {
		t.Run(flow, func(t *testing.T) {
			t.Parallel()
			c := newCutter(t)
			args := []string{"-f", flow, "-a", c.agent("worker", "- run: 'echo turn >>$CUTS/turns; "+cutWork+"'")}
			if flow == "plan" {
				args = append(args, "-a", c.agent(last, "- {run: touch $CUTS/last, value: {done: true, notes: Good.}}"))
			} else {
				args = append(args, "-a", c.agent(last, "- {run: touch $CUTS/last, value: {winner: 1, why: Good.}}"), "-p", "n=2", "Change.")
			}
			if *cutChecks && flow == "plan" {
				c.sh(`printf '#!/bin/sh\necho hooked >aside-hook; git add aside-hook\n' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit`)
				c.agent("worker", "- run: 'echo turn >>$CUTS/turns; "+cutWork+"; touch $CUTS/last'")
				args = append(args, "-p", "check=test -d becomes-folder")
			}
			c.prepare(args)

			c.reset(1 << 30)
			c.resume("the unbroken run")
			steps := strings.Split(strings.TrimSpace(c.sh(`cat "$CUTS/steps"`)), "\n")
			want := c.sh("{ " + editElsewhere + editShared + "} >/dev/null;" + cutState)
			if len(steps) < 20 || !strings.Contains(c.sh("cat shared becomes-folder/file"), "one\n2\n") {
				t.Fatalf("the unbroken run took %d steps, and gave:\n%s", len(steps), want)
			}

			random := rand.New(rand.NewPCG(*cutSeed, 0))
			kinds := []string{stopHmz, killHmz, killAll, fillRepo, fillBoth}
			// git itself forgets the mode of a file that it rewrites.
			moves := []string{"", "git switch -qc other", "git switch -q --detach", "git switch -q side && chmod 600 private"}
			chosen := *cutSeed
			for step := 1; step <= len(steps); step++ {
				first, skip := random.IntN(len(kinds)), !isChosen(step, nameStep(steps[step-1]))
				if !skip && *cutStep == 0 {
					chosen++
					skip = chosen%uint64(*cutEvery) != 0
				}
				for round := range *cutRounds {
					kind, move, early := kinds[(first+round)%len(kinds)], moves[random.IntN(len(moves))], random.IntN(2) == 0
					if skip {
						continue
					}
					about := fmt.Sprintf("%s at step %d (%s), and %q (early: %t)", kind, step, nameStep(steps[step-1]), move, early)
					said := c.cut(step, kind, move, early)
					said += c.resume(about)
					if got := c.sh(cutState); got != want {
						t.Errorf("after %s:\n%s\nwant:\n%s\nhmz said:\n%s", about, got, want, said)
					}
				}
			}
		})
	}
}

// isChosen passes over a step that only reads, since a cut there leaves the same files as one at the next step.
func isChosen(step int, name string) bool {
	if *cutStep != 0 {
		return step == *cutStep
	}
	return *cutReads || !regexp.MustCompile(`^git (rev-|ls-|diff-|symbolic-ref|cat-file|config|pack-objects|status|hash-object)`).MatchString(name)
}

// nameStep leaves out the options that hmz gives every git.
func nameStep(step string) string {
	_, own, isGit := strings.Cut(step, "merge.directoryRenames=false ")
	if isGit {
		step = "git " + own
	}
	return fmt.Sprintf("%.60s", step)
}

// A cutter has a workspace and a home on two small disks, in a mount namespace of their own.
type cutter struct {
	sample
	control string // $CUTS, which is on neither
	holder  string // the id of a process in that namespace
	path    string // the user's PATH, which has no shims
}

func newCutter(t *testing.T) *cutter {
	c := &cutter{sample: sample{newProject(t), t}, control: t.TempDir()}
	c.Setenv("CUTS", c.control)
	holder := c.Exec("unshare", "--map-root-user", "--mount", "sh", "-ec",
		`for dir in "$PWD" "$HOME"; do mount -t tmpfs -o size=8m tmpfs "$dir"; done; echo; exec sleep 1d`)
	holder.Cancel = nil // it outlasts the patience for one command
	holder.WaitDelay = 0
	stdout, err := holder.StdoutPipe()
	must(t, err)
	must(t, holder.Start())
	t.Cleanup(func() {
		_ = holder.Process.Kill()
		_ = holder.Wait()
	})
	_, err = bufio.NewReader(stdout).ReadString('\n')
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("no private mount namespace")
	}
	must(t, err)
	c.holder, c.path = strconv.Itoa(holder.Process.Pid), c.Getenv("PATH")

	shims := filepath.Join(c.control, "bin")
	must(t, os.Mkdir(shims, 0o755))
	for name, program := range map[string]string{"git": "git", "mv": "mv", "rm": "rm", "ln": "ln", "smudge": "cat"} {
		found, err := exec.LookPath(program)
		must(t, err)
		must(t, os.WriteFile(filepath.Join(shims, name), fmt.Appendf(nil, stepShim, found), 0o755))
	}
	c.sh(`git init -qb main; git config user.name Ada; git config user.email ada@example.invalid
		mkdir ~/.hmz; echo "{diffs: false, fence: {write: [$CUTS]}}" >~/.hmz/settings.yaml; PATH=$CUTS/bin:$PATH;` + cutFiles)
	return c
}

func (c *cutter) inside(path string, args ...string) *exec.Cmd {
	enter := []string{"--target", c.holder, "--user", "--mount", "--preserve-credentials", "env", "--chdir", c.Dir, "PATH=" + path}
	return c.Exec("nsenter", append(enter, args...)...)
}

func (c *cutter) sh(script string) string {
	c.t.Helper()
	result := c.Wait(c.inside(c.path, "sh", "-ec", script))
	if result.Code != 0 {
		c.t.Fatalf("%s: %s", script, result.Stdout+result.Stderr)
	}
	return result.Stdout
}

func (c *cutter) hmz(args ...string) *exec.Cmd {
	return c.inside(c.control+"/bin:"+c.path, append([]string{"hmz", "exec"}, args...)...)
}

func (c *cutter) agent(role, script string) string {
	file := filepath.Join(c.control, role+".yaml")
	must(c.t, os.WriteFile(file, []byte(script), 0o644))
	return role + "=scripted/" + file
}

// prepare takes a run up to its first step after the last turn, and saves both disks as they are then.
func (c *cutter) prepare(args []string) {
	c.sh(`echo 1 >"$CUTS/chosen"; ln -s last "$CUTS/armed"`)
	c.interrupt(c.hmz(args...), func(hmz *exec.Cmd) { must(c.t, hmz.Process.Kill()) })
	c.sh(`cp -a . "$CUTS/workspace"; cp -a ~ "$CUTS/home"`)
}

// reset puts the disks back as prepare left them, and chooses the step to hold up.
func (c *cutter) reset(step int) {
	c.sh(`find . ~ -mindepth 1 -delete; cp -a "$CUTS/workspace/." .; cp -a "$CUTS/home/." ~
		cd "$CUTS"; rm -f steps reached released; echo ` + strconv.Itoa(step) + ` >chosen`)
}

// interrupt calls act when the run has come to the chosen step, and returns what the run says until it ends.
func (c *cutter) interrupt(hmz *exec.Cmd, act func(*exec.Cmd)) string {
	var said strings.Builder
	hmz.Stdout, hmz.Stderr = &said, &said
	must(c.t, hmz.Start())
	ended := make(chan struct{})
	go func() {
		_ = hmz.Wait() // it is meant to fail
		close(ended)
	}()
	for {
		if _, err := os.Stat(c.control + "/reached"); err == nil {
			break
		}
		select {
		case <-ended:
			c.t.Fatalf("the run has ended before the chosen step:\n%s", &said)
		case <-time.After(2 * time.Millisecond):
		}
	}
	tree := family(hmz.Process.Pid)
	act(hmz)
	must(c.t, os.WriteFile(c.control+"/released", nil, 0o644))
	<-ended
	waitUntil(c.t, "the run's processes have ended", func() bool { return len(survivors(tree)) == 0 })
	return said.String()
}

// cut cuts the run at a step. The user makes a move, early while hmz is still there, or else afterwards.
func (c *cutter) cut(step int, kind, move string, early bool) (said string) {
	// git may refuse, for a lock or a changed file.
	before, after := "", "{ "+move+"\n:; } || true"
	if early {
		before, after = after, before
	}
	c.reset(step)
	said = c.interrupt(c.hmz("--resume"), func(hmz *exec.Cmd) {
		c.sh(editElsewhere + before)
		switch kind {
		case stopHmz:
			must(c.t, hmz.Process.Signal(syscall.SIGTERM))
		case killHmz:
			must(c.t, hmz.Process.Kill())
		case killAll:
			tree := family(hmz.Process.Pid)
			for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
				for _, p := range survivors(tree) {
					_ = syscall.Kill(p.pid, signal) // it may have ended by itself
				}
			}
		case fillRepo:
			c.sh(`! cat /dev/zero >.git/filler`)
		case fillBoth:
			c.sh(`! cat /dev/zero >.git/filler; ! cat /dev/zero >~/filler`)
		}
	})
	c.sh(`rm -f .git/filler ~/filler; ` + editShared + after)
	return said
}

func (c *cutter) resume(about string) (said string) {
	resumed := c.Wait(c.hmz("--resume"))
	if resumed.Code != 0 && !strings.Contains(resumed.Stderr, " is done;") {
		c.t.Errorf("after %s, the resume exits with %d:\n%s%s", about, resumed.Code, resumed.Stdout, resumed.Stderr)
	}
	return resumed.Stdout + resumed.Stderr
}
