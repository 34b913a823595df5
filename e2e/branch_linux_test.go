package e2e

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/testmodel"
)

// oneTurn gives the task to one agent, and halts if the copy then has a file called broken.
const oneTurn = `
def main(ctx):
    ctx.agents.worker.turn(ctx.task)
    if attempt(ctx.workspace.read, "broken").ok:
        halt("it is broken")

flow(main, agents = {"worker": agent()})
`

// newBranchSample returns a sample in which .env is ignored, and the stash has an entry.
func newBranchSample(t *testing.T, files map[string]string) sample {
	files[".gitignore"] = ".env\n"
	files["work.star"] = oneTurn
	s := newSample(t, files)
	s.sh(`git branch other; git stash store -m mine $(git stash create)`)
	return s
}

// checkout describes all of the user's that a run on a branch must leave alone.
func (s sample) checkout() string {
	return s.sh(`cat .git/HEAD; git ls-files --stage; git status --porcelain --ignored; git rev-parse main other stash; cat *.txt .env`)
}

func (s sample) prints(script, want string) {
	s.t.Helper()
	if got := s.sh(script); got != want {
		s.t.Errorf("%s: got %q, want %q", script, got, want)
	}
}

func (s sample) epic(code int, pattern string, args ...string) {
	s.t.Helper()
	result := s.Run(append([]string{"epic"}, args...)...)
	if said := result.Stdout + result.Stderr; result.Code != code || !regexp.MustCompile(pattern).MatchString(said) {
		s.t.Fatalf("hmz epic %v: exit code %d, want %d and %s in:\n%s", args, result.Code, code, pattern, said)
	}
}

func TestBranchTakesTheWorkAndNothingOfTheUsers(t *testing.T) {
	t.Parallel()
	s := newBranchSample(t, map[string]string{})
	before := s.checkout()
	s.exec(0, []string{`lacks your uncommitted changes to "edited.txt" "staged.txt" "untracked.txt"`, `git merge fix/one`, `no commit can take .*"nested/"`},
		"-f", "./work.star", "-a", "scripted", "--branch=fix/one",
		"Copy it\nRUN<<cat .env edited.txt >seen; git add -f .env; git commit -qm Leak; : >.gitignore; git branch -D other; git stash drop; git init -q nested; touch nested/file>>")
	s.prints("git log --format='%s by %an' --name-only main..fix/one; git show fix/one:seen", "Copy it by Ada\n\n.gitignore\nseen\nmine\nold\n")
	s.epic(0, `(?s)Branch +fix/one\n.*added +seen`, "show")
	s.epic(0, `BRANCH\n.* fix/one\n`, "list")
	s.epic(0, `\+mine\n\+old\n`, "diff")

	s.epic(0, `Undid .* on the branch fix/one`, "undo")
	s.prints("git log --format=%s fix/one", "Begin\n")
	s.epic(0, `Brought`, "undo")

	// The user commits on the branch, and the next run builds on that.
	s.sh("git worktree add -q ~/look fix/one; cd ~/look; echo user >theirs; git add theirs; git commit -qm Theirs")
	s.epic(2, `checked out in .*look`, "continue", "RUN<<true>>")
	s.sh("git worktree remove ~/look")
	s.epic(2, `has moved since the run`, "undo")
	s.epic(0, `on the branch fix/one`, "continue", "More\nRUN<<cp theirs more; git add more; git commit -qm Own; touch last>>")
	s.prints("git log --format=%s fix/one; git show fix/one:more", "More\nOwn\nTheirs\nCopy it\nBegin\nuser\n")
	s.epic(0, `(?s)\A last +\|.*more +\|.* 2 files changed`, "diff", "--stat")
	if after := s.checkout(); after != before {
		t.Errorf("the checkout was\n%s\nand is\n%s", before, after)
	}
}

func TestBranchIsRefusedBeforeAnyCost(t *testing.T) {
	t.Parallel()
	s := newBranchSample(t, map[string]string{})
	refuse := func(pattern string, args ...string) {
		t.Helper()
		s.exec(2, []string{pattern}, slices.Concat([]string{"-f", "./work.star", "-a", "scripted"}, args, []string{"task"})...)
	}
	refuse(`exists already`, "--branch=other")
	refuse(`beside the branch other`, "--branch=other/x")
	refuse(`cannot name a branch`, "--branch=a..b")
	refuse(`cannot name a branch`, "--branch=-D")
	refuse(`write --branch=NAME`, "--branch", "name")
	refuse(`cannot go with`, "--pr", "--no-branch")
	s.sh(`git config user.useConfigOnly true; git config user.email ""; git config user.name ""`)
	refuse(`set user.name and user.email`, "--branch")
	s.sh("rm -rf .git; git init -q")
	refuse(`no commit yet`, "--branch")
	s.sh("rm -rf .git")
	s.Write(".hmz/defaults.yaml", "branch: true\n")
	refuse(`(?s)not in a git repository.*--no-branch`)
	s.epic(0, `No epics`, "list")
	s.epic(2, `nothing to continue`, "continue", "more")
	s.exec(0, nil, "-f", "./work.star", "-a", "scripted", "--no-branch", "task")
	s.epic(2, `say what more`, "continue")
}

func TestBranchOfAFailedRunGoesOnAfterTheUsersCommits(t *testing.T) {
	t.Parallel()
	s := newBranchSample(t, map[string]string{})
	s.playUser()
	s.exec(1, []string{`it is broken`, `on the branch b\n`}, "-f", "./work.star", "-a", "scripted", "--branch=b", "One\nRUN<<echo 1 >shared; touch broken>>")
	s.prints("git show b:shared", "1\n")
	const onBranch = `git worktree add -q ~/look b; (cd ~/look; %s; git add -A; git commit -qm %s); git worktree remove ~/look`
	s.sh(fmt.Sprintf(onBranch, "rm broken", "Mend"))
	s.exec(0, nil, "--resume")
	s.prints("git log --format=%s b", "Mend\nOne\nBegin\n")

	// What the user commits during a run is merged, and a conflict overwrites neither side.
	s.epic(0, ``, "continue", "Two\nRUN<<touch two; $AS_USER '"+fmt.Sprintf(onBranch, "touch during", "During")+"'>>")
	s.prints("git ls-tree --name-only b two during", "during\ntwo\n")
	s.epic(0, `\A two +\|.*\n 1 file changed`, "diff", "--stat")
	s.epic(1, `have changed "shared".* on the branch b-\w{8}`, "continue", "Three\nRUN<<echo 3 >shared; $AS_USER '"+fmt.Sprintf(onBranch, "echo 4 >shared", "Clash")+"'>>")
	s.prints("git show b:shared $(git branch --list 'b-*'):shared", "4\n3\n")
	s.sh(fmt.Sprintf(onBranch, "git merge -q $(git branch --list 'b-*') || echo 7 >shared", "Settle"))
	s.exec(0, nil, "--resume")
	s.prints("git log -1 --format=%s b; git show b:shared", "Settle\n7\n")
}

func TestBranchThatIsCheckedOutStaysWhereItIs(t *testing.T) {
	t.Parallel()
	s := newBranchSample(t, map[string]string{})
	s.playUser()
	s.exec(1, []string{`is checked out in .* on the branch b-\w{8}`}, "-f", "./work.star", "-a", "scripted", "--branch=b", "One\nRUN<<touch one; $AS_USER 'git switch -q b'>>")
	s.prints("git log --format=%s; git status --porcelain; git switch -q main", "Begin\n M edited.txt\nA  staged.txt\n?? untracked.txt\n")
	s.exec(0, nil, "--resume")
	s.prints("git log --format=%s --name-only main..b", "One\n\none\n")
}

func TestBranchOutlastsGC(t *testing.T) {
	t.Parallel()
	s := newBranchSample(t, map[string]string{"sub/file": ""})
	s.Write("sub/.hmz/defaults.yaml", "branch: true\n")
	s.sh(`cd sub; hmz epic log -f $(hmz exec --detach -f ../work.star -a scripted 'Add a file: RUN<<touch one>>')`)
	s.sh(`hmz gc --older-than 0 --only worktrees --remove`)
	s.prints("git worktree list | grep -c .", "1\n")
	s.sh(`cd sub; hmz epic continue 'RUN<<cp one two>>'`)
	s.prints("git diff --name-only main $(git branch --list 'hmz/add-a-file-*')", "sub/one\nsub/two\n")
}

func TestBranchOfAStoppedRunResumesInAMovedWorkspace(t *testing.T) {
	t.Parallel()
	s := newBranchSample(t, map[string]string{"stop.star": `
def main(ctx):
    ctx.workspace.write("early", "1")
    ctx.human.ask("Go on?")
    return ctx.workspace.exec("git status --porcelain; touch late").stdout

flow(main)
`})
	cmd := s.Command("exec", "-f", "./stop.star", "--branch=b", "--human=wait")
	replies, err := cmd.StdinPipe()
	must(t, err)
	defer replies.Close()
	said, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	for lines := bufio.NewScanner(said); lines.Scan(); {
		if strings.Contains(lines.Text(), "Go on?") {
			must(t, cmd.Process.Signal(syscall.SIGTERM))
		}
	}
	_ = cmd.Wait() // it was stopped
	s.prints("git diff --name-only main b", "early\n")

	s.prints(`here=$PWD; mv "$here" ~/moved; trap 'mv ~/moved "$here"' EXIT; cd ~/moved
		hmz exec --resume --json | grep -o '"value":"[^"]*"'; git diff --name-only main b; hmz epic diff --stat | wc -l`, `"value":"?? early\n"`+"\nearly\nlate\n3\n")
}

func TestBranchBecomesOnePullRequest(t *testing.T) {
	t.Parallel()
	g := startGitea(t)
	s := sample{rig.New(t), t}
	s.Write("work.star", oneTurn)
	g.host(s.Project)
	var down atomic.Bool
	g.setInterceptor(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if down.Load() && strings.HasSuffix(r.URL.Path, "git-receive-pack") {
			http.Error(w, "no", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
	down.Store(true)
	s.exec(1, []string{"the work stays on the branch b, and `hmz epic pr \\S+` tries again"}, "-f", "./work.star", "-a", "scripted", "--pr", "--branch=b", "RUN<<touch one>>")
	down.Store(false)
	s.sh(`hmz epic log -f $(hmz epic continue --detach 'RUN<<touch two>>') | grep 'the pull request is http.*/pulls/1$'`)
	s.epic(0, `Pull request +http.*/pulls/1\n`, "show")
	s.epic(0, `hmz epic pr`, "continue", "--no-pr", "RUN<<touch three>>")
	g.git(s.Project, "fetch", "--quiet")
	s.prints("git diff --name-only main origin/b", "one\ntwo\n")
}

func TestBranchRunsTheShippedFlows(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		args     []string
		subjects string
	}{
		"plan":    {nil, "Two\nOne\n"},
		"fan_out": {[]string{"-a", "worker=scripted", "-p", "items=echo one", "RUN<<cp .env one; cp one two>>"}, "one\n"},
		"best_of": {[]string{"-a", "scripted", "-p", "n=1", "-p", "check=test -e two", "Both\nRUN<<cp .env one; cp one two>>"}, "Both\n"},
		"rlar":    {[]string{"-a", "actor=scripted", "-p", "check=test -e two", "Both\nRUN<<cp .env one; cp one two>>"}, "Both\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newBranchSample(t, map[string]string{"PLAN.md": "- [ ] One\n- [ ] Two\n"})
			if name == "plan" {
				test.args = []string{"-a", s.scriptOutside("worker", `[{when: "plan.\n\nOne", run: cp .env one}, {run: cp one two}]`)}
			}
			if name == "plan" || name == "rlar" {
				test.args = append(test.args, "-a", s.scriptOutside("reviewer", approves))
			}
			before := s.checkout()
			s.exec(0, nil, append([]string{"-f", name, "--branch=b"}, test.args...)...)
			s.prints("git log --format=%s main..b; git show b:two", test.subjects+"mine\n")
			s.prints("git worktree list | grep -c .", "2\n")
			if after := s.checkout(); after != before {
				t.Errorf("the checkout was\n%s\nand is\n%s", before, after)
			}
		})
	}
}

// scriptOutside is [sample.agent] for a role that works in a copy of a copy.
func (s sample) scriptOutside(role, script string) string {
	file := s.Home + "/" + role + ".yaml"
	must(s.t, os.WriteFile(file, []byte(script), 0o644))
	return role + "=scripted/" + file
}

func TestBranchResumesAfterKills(t *testing.T) {
	t.Parallel()
	s := newBranchSample(t, map[string]string{"steps.star": `
def main(ctx):
    for name in ["a", "b", "c"]:
        ctx.agents.worker.turn("RUN<<cp .env %s>>" % name)

flow(main, agents = {"worker": agent()})
`})
	before := s.checkout()
	seed := time.Now().UnixNano()
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	for lifetime := 40 * time.Millisecond; ; lifetime += lifetime / 4 {
		args := []string{"exec", "-f", "./steps.star", "-a", "scripted", "--branch=b"}
		if hasJournal(s.Project) {
			args = []string{"exec", "--resume"}
		}
		cmd := s.Command(args...)
		var said strings.Builder
		cmd.Stderr = &said
		must(t, cmd.Start())
		kill := time.AfterFunc(lifetime+time.Duration(random.Int64N(int64(lifetime))), func() { _ = cmd.Process.Kill() })
		_ = cmd.Wait() // the exit code is read below
		kill.Stop()
		code := cmd.ProcessState.ExitCode()
		if code == 0 || strings.Contains(said.String(), "is done") {
			break
		}
		if code != -1 {
			t.Fatalf("exit code %d:\n%s", code, &said)
		}
	}
	s.prints("git diff --name-only main b; git show b:a b:b b:c; git branch --list 'b*'", "a\nb\nc\nmine\nmine\nmine\n  b\n")
	if after := s.checkout(); after != before {
		t.Errorf("the checkout was\n%s\nand is\n%s", before, after)
	}
}

func TestContinueGoesOnInClaudesConversation(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--no-branch", "--branch=b"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			p := newClaudeProject(t)
			s := sample{p.Project, t}
			s.sh("git config user.name Ada; git config user.email ada@example.invalid; git commit -q --allow-empty -m Begin")
			p.finished(p.Wait(p.rlar("RUN<<echo 1 >one>> SAY<<the first answer>>", flag)), 0)

			// The run is killed as the actor begins, and its resume still has the conversation.
			cmd := p.Command("epic", "continue", "RUN<<cp one two>> SAY<<the second answer>>")
			started := make(chan struct{})
			p.model.SetScript(func(r testmodel.Request) testmodel.Reply {
				<-started
				_ = cmd.Process.Kill() // it may be dead already
				return testmodel.Reply{Text: "cut off"}
			})
			must(t, cmd.Start())
			close(started)
			_ = cmd.Wait() // it was killed
			p.model.SetScript(approve)
			earlier := len(p.model.Requests())
			s.exec(0, nil, "--resume")

			roles := map[bool]bool{}
			for _, r := range p.model.Requests()[earlier:] {
				isActor := !r.Offers("StructuredOutput")
				remembers := slices.ContainsFunc(r.History, func(m testmodel.Message) bool {
					return m.Role == testmodel.Assistant && strings.Contains(m.Text, "the first answer")
				})
				if remembers != isActor {
					t.Errorf("the actor: %v; remembers the first run: %v", isActor, remembers)
				}
				roles[isActor] = true
			}
			if len(roles) != 2 {
				t.Errorf("not both roles spoke: %v", roles)
			}
			s.prints("cat two 2>/dev/null || git show b:two", "1\n")
		})
	}
}

func TestContinueTakesARunOfARelease(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(t *testing.T, release string) {
		s, want := newReleaseStage(t), decode[promise](t, string(released(t, release, "expected.json")))
		s.restore(release)
		s.model.SetScript(func(r testmodel.Request) testmodel.Reply { return testmodel.Reply{Text: "now " + lastSaid(r)} })
		ended := endingOf(t, s.project.Wait(s.command("hmz", "epic", "continue", want.Finished, "--json", "once more")))
		if ended.How != "done" {
			t.Errorf("the run ended %+v", ended)
		}
		if shown := s.run("hmz", "epic", "show"); !regexp.MustCompile(`(?s)Continues +` + want.Finished + `.*once more`).MatchString(shown) {
			t.Errorf("hmz epic show:\n%s", shown)
		}
	})
}
