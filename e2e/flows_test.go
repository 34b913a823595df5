package e2e

import (
	"regexp"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
)

// A sample is a repository with one commit, and uncommitted work of every kind.
type sample struct {
	*rig.Project
	t *testing.T
}

const usersWork = " M edited.txt\nA  staged.txt\n?? .env\n?? untracked.txt\n"

func newSample(t *testing.T, files map[string]string) sample {
	s := sample{rig.New(t), t}
	for name, content := range files {
		s.Write(name, content)
	}
	s.sh(`git config user.name Ada; git config user.email ada@example.invalid
		echo old > edited.txt; git add -A; git commit -qm Begin
		for name in edited.txt staged.txt untracked.txt .env; do echo mine > $name; done; git add staged.txt`)
	return s
}

func (s sample) sh(script string) string {
	s.t.Helper()
	result := s.Wait(s.Exec("sh", "-ec", script))
	if result.Code != 0 {
		s.t.Fatalf("%s: %s", script, result.Stderr)
	}
	return result.Stdout
}

// open lets the agents write a path, as a user does in the settings.
func (s sample) open(path string) {
	s.sh("mkdir -p ~/.hmz; echo 'fence: {write: [" + path + "]}' > ~/.hmz/settings.yaml")
}

// agent returns the value of -a for a role that follows script.
func (s sample) agent(role, script string) string {
	s.Write(".git/"+role+".yaml", script)
	return role + "=scripted/" + s.Dir + "/.git/" + role + ".yaml"
}

func (s sample) exec(code int, patterns []string, args ...string) {
	s.t.Helper()
	result := s.Run(append([]string{"exec"}, args...)...)
	if result.Code != code {
		s.t.Fatalf("exit code %d, want %d\n%s", result.Code, code, result.Stderr)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(result.Stdout + result.Stderr) {
			s.t.Errorf("no %s in:\n%s%s", pattern, result.Stdout, result.Stderr)
		}
	}
}

// expect checks what scripts print, and that the user's work is as it was.
func (s sample) expect(outputs map[string]string) {
	s.t.Helper()
	outputs["cat edited.txt staged.txt untracked.txt .env"] = strings.Repeat("mine\n", 4)
	outputs["git worktree list | grep -c ."] = "1\n"
	outputs["git log --branches --format=%s -- .env staged.txt untracked.txt"] = ""
	for script, want := range outputs {
		if got := s.sh(script); got != want {
			s.t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

func TestPlan(t *testing.T) {
	t.Parallel()
	const plan = "\ufeff# Plan\r\n\r\n* [X] Begin\r\n* [ ] Greet\r\n  - [ ] in English\r\n```\r\n- [ ] Sample\r\n```\r\n* [ ] Prove P=NP\r\n* [ ] Edit\r\n* [ ] Count\r\n"
	s := newSample(t, map[string]string{"PLAN.md": plan, "count.txt": "0\n"})
	s.playUser()
	worker := s.agent("worker", `
- when: "Resolve the conflicts in: count.txt"
  run: grep -q '^<<<<<<< ' count.txt && echo 3 > count.txt
- when: "plan.\n\nGreet\n  - [ ] in English"
  run: echo hello > greeting.txt; git add -A; git commit -qm 'Against advice'
- when: "plan.\n\nProve"
  write: {proof.txt: "trivial\n"}
- when: "plan.\n\nEdit"
  write: {edited.txt: "theirs\n"}
- when: "plan.\n\nCount"
  run: echo 1 > count.txt; $AS_USER "echo 2 > count.txt; git commit -qm Meanwhile count.txt"
- say: I have no better idea.
`)
	reviewer := s.agent("reviewer", `
- when: Prove
  value: {done: false, notes: That is no proof.}
- value: {done: true, notes: Good.}
`)
	s.exec(1, []string{
		`done +\w{7} +Greet`, `failed +hmz/plan/prove-p-np-\w{7} +Prove P=NP \(.*That is no proof`,
		`failed +hmz/plan/edit-\w{7} +Edit \(git left your files alone.*edited.txt`, `done +\w{7} +Count`, "2 of 4 item",
	}, "-f", "plan", "-a", worker, "-a", reviewer, "-p", "on_failure=skip,rounds=2")
	s.expect(map[string]string{
		"git log --format=%s":        "Count\nMeanwhile\nGreet\nBegin\n",
		"git status --porcelain":     usersWork,
		"cat greeting.txt count.txt": "hello\n3\n",
		"cat PLAN.md":                strings.NewReplacer("[ ] Greet", "[x] Greet", "[ ] in", "[x] in", "[ ] Count", "[x] Count").Replace(plan),
		"git show $(git branch --list 'hmz/plan/prove*'):proof.txt $(git branch --list 'hmz/plan/edit*'):edited.txt": "trivial\ntheirs\n",
	})
}

func TestPlanThatIsNotCommitted(t *testing.T) {
	t.Parallel()
	s := newSample(t, nil)
	s.Setenv("DEPLOY_TOKEN", "made-up-0123456789abcdef")
	s.open(".hmz") // or the fence would set it aside before the flow saw it
	s.Write("PLAN.md", "Use made-up-0123456789abcdef.\n- [ ] Greet\n- [ ] Configure")
	s.exec(1, []string{`Configure \(it changes .hmz/`}, "-f", "plan", "-a", s.agent("reviewer", "- value: {done: true, notes: Good.}"),
		"-a", s.agent("worker", "- {when: \"plan.\\n\\nGreet\", write: {greeting.txt: hello}}\n- write: {.hmz/note: kept}"))
	s.expect(map[string]string{
		"git show --name-only --format=%s": "Greet\n\ngreeting.txt\n",
		"cat PLAN.md":                      "Use made-up-0123456789abcdef.\n- [x] Greet\n- [ ] Configure",
		"git show $(git branch --list 'hmz/plan/*'):.hmz/note": "kept",
	})
}

func TestFanOut(t *testing.T) {
	t.Parallel()
	s := newSample(t, map[string]string{"a.src": "TODO\n", "b c.src": "TODO\n", "hard.src": "TODO\n", "NEWS": "", ".gitignore": "deps\n"})
	s.Write("deps/lib", "")
	worker := s.agent("worker", `
- when: "Resolve the conflicts in: NEWS"
  run: grep -v '^[<=>]' NEWS > merged; mv merged NEWS
- when: Fix a.src
  write: {a.src: "fixed\n", NEWS: "a\n"}
- when: Fix b c.src
  write: {b c.src: "fixed\n", NEWS: "b\n"}
- write: {hard.src: "TODO, half done\n"}
`)
	s.exec(1, []string{`done +\w{7} +a.src`, `done +\w{7} +b c.src`, `failed +hmz/fan_out/hard-src-\w{7} +hard.src`, "1 of 3 item"},
		"-f", "fan_out", "-a", worker, "-p", "items=grep -l TODO *.src", "-p", `check=test -e deps/lib && ! grep TODO "$ITEM"`, "-p", "copy=deps", "Fix {item}.")
	s.expect(map[string]string{
		"git log --format=%s":    "b c.src\na.src\nBegin\n",
		"git status --porcelain": usersWork,
		"cat NEWS *.src":         "a\nb\nfixed\nfixed\nTODO\n",
		"git show $(git branch --list 'hmz/fan_out/*'):hard.src": "TODO, half done\n",
		"test ! -e ~/.hmz/salvage || find ~/.hmz/salvage":        "",
	})
}

func TestWorkThatAMergeDropsIsSaved(t *testing.T) {
	t.Parallel()
	s := newSample(t, map[string]string{"NEWS": ""})
	worker := s.agent("worker", `
- when: "Resolve the conflicts in: NEWS"
  write: {NEWS: "a\n"}
- when: Fix a
  write: {NEWS: "a\n"}
- write: {NEWS: "b\n"}
`)
	s.exec(0, []string{"nothing to change", "not applied is saved in"}, "-f", "fan_out", "-a", worker, "-p", "items=echo a; echo b", "Fix {item}.")
	s.expect(map[string]string{"git show $(git bundle unbundle ~/.hmz/salvage/*/*/*.bundle | cut -d' ' -f1):NEWS": "b\n"})
}

func TestBestOf(t *testing.T) {
	t.Parallel()
	s := newSample(t, nil)
	// Each try takes the first number that is free, and the first of them fails the check.
	tickets := t.TempDir()
	s.Setenv("TICKETS", tickets)
	s.open(tickets)
	worker := s.agent("worker", `- run: for n in 1 2 3; do mkdir "$TICKETS/$n" && break; done; { echo $n; cat untracked.txt; } > try.txt`)
	judge := s.agent("judge", `
- when: "## Try 3, in"
  value: {winner: 3, why: It is the last.}
- value: {winner: 2, why: It is the last.}
`)
	s.exec(0, []string{`try \d is out`, `try [23], in \S+, wins: It is the last`},
		"-f", "best_of", "-a", worker, "-a", judge, "-p", "check=! grep -x 1 try.txt", "Try.")
	s.expect(map[string]string{
		"git log --format=%s":    "Begin\n",
		"git status --porcelain": strings.Replace(usersWork, "?? u", "?? try.txt\n?? u", 1),
		`grep -cx '[23]' try.txt; sed -n 2p try.txt; find ~/.hmz/envs -name try.txt; find ~/.hmz/salvage -name try.txt | wc -l`: "1\nmine\n2\n",
	})
}
