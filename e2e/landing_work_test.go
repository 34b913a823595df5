package e2e

import (
	"strings"
	"testing"
)

// bestOf runs that flow with one try.
func (s sample) bestOf(code int, patterns []string, worker string, args ...string) {
	s.t.Helper()
	args = append([]string{"-f", "best_of", "-a", s.agent("worker", worker), "-a", s.agent("judge", approves), "-p", "n=1"}, args...)
	s.exec(code, patterns, append(args, "Do it.")...)
}

func TestBestOfKeepsTheUsersWorkFromATidyWorker(t *testing.T) {
	t.Parallel()
	s := newSample(t, map[string]string{"f": "0\n"})
	s.sh("echo stashed >f; git stash push -q f; git config commit.gpgSign true")
	s.hook(".git/hooks/pre-commit", "exit 1")
	s.bestOf(0, nil, `
- when: uncommitted changes
  run: git stash pop; git stash -u; git checkout .; git clean -fd; git reset --hard; git checkout main; cp untracked.txt new`)
	s.expect(map[string]string{
		"git log --format=%s; cat f new; git stash list | grep -c .": "Begin\n0\nmine\n1\n",
		"git status --porcelain":                                     strings.Replace(usersWork, "?? u", "?? new\n?? u", 1),
	})
}

func TestBestOfKeepsToItsBranch(t *testing.T) {
	t.Parallel()
	s := newSample(t, nil)
	s.playUser()
	s.bestOf(1, []string{"made on main, but you are now on other"}, `- run: echo 1 >>one; $AS_USER "git switch -qc other"`, "-p", "check=true")
	s.exec(1, []string{"now on other"}, "--resume")
	s.sh("test ! -e one; git switch -q main")
	s.exec(0, nil, "--resume")
	s.expect(map[string]string{"cat one": "1\n"})
}

// Without a fence each copy has a path of its own, which what is installed there must name.
func TestLandingHandsDependenciesOn(t *testing.T) {
	t.Parallel()
	for name, args := range map[string][]string{"fenced": nil, "unfenced": {"--no-fence"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSample(t, map[string]string{".gitignore": "node_modules\n", "PLAN.md": "- [ ] One\n- [ ] Two\n"})
			s.plan(0, []string{`One \(it changes package.json, so install`}, `
- when: "plan.\n\nOne"
  run: mkdir node_modules; echo "cat $PWD/code" >node_modules/run; ln -s "$PWD/code" node_modules/link; echo {} >package.json; echo One >code
- run: echo Two >code`,
				append(args, "-p", `check=sh node_modules/run | grep "$ITEM" && grep "$ITEM" node_modules/link`, "-p", "rounds=1", "-p", "preflight=false")...)
			s.expect(map[string]string{"git log --format=%s; test ! -e node_modules": "Two\nOne\nBegin\n"})
		})
	}
}

func TestLandingIsNotFooledByAStaleBuild(t *testing.T) {
	t.Parallel()
	s := newSample(t, map[string]string{".gitignore": "dist\n", "src": "good\n"})
	s.Write("dist/out", "good\n")
	s.fanOut(1, nil, "- run: echo bad | tee src dist/out", "-p", "check=grep good dist/out", "-p", "rounds=1")
	s.agent("worker", "- say: I see nothing wrong.")
	s.exec(1, []string{"fails with status 1"}, "--resume")
	s.agent("worker", "- {when: \"what you built: dist/out\", run: echo good too | tee src dist/out}")
	s.exec(0, nil, "--resume")
	s.expect(map[string]string{"cat src dist/out": "good too\ngood\n"})
}

func TestLandingResumesFromTheUsersFix(t *testing.T) {
	t.Parallel()
	s := newSample(t, map[string]string{"PLAN.md": "- [ ] One\n"})
	s.plan(1, nil, "- run: echo 1 >>one; touch bad", "-p", "check=test ! -e bad", "-p", "rounds=1")
	s.sh(`git worktree add -q ~/fix $(git branch --list 'hmz/*'); cd ~/fix
		git rm -q bad; git commit -qm Fix; echo 2 >two; git add two; git commit -qm More; git worktree remove ~/fix`)
	s.exec(0, []string{"going on from your commits on hmz/plan/one-"}, "--resume")
	s.expect(map[string]string{"git log --format=%s; cat one two PLAN.md; test ! -e bad": "One\nBegin\n1\n2\n- [x] One\n"})
}

// In the fence, the folder that core.hooksPath names is read-only.
func TestLandingNamesAChangedHook(t *testing.T) {
	t.Parallel()
	s := newSample(t, map[string]string{"tools/git/pre-commit": "exit 1\n"})
	s.sh("git config core.hooksPath tools/git")
	s.fanOut(0, []string{`changes git hooks, so read lefthook.yml, tools/git/pre-commit before`}, "- run: echo | tee tools/git/pre-commit lefthook.yml code", "--no-fence")
}

func TestLandingNamesAnUncommittedCheck(t *testing.T) {
	t.Parallel()
	s := newSample(t, nil)
	s.Write("ci/check.sh", "test -e one\n")
	s.fanOut(1, []string{"ci/check.sh is not committed.*-p copy=ci/check.sh"}, "- run: echo 1 >>one", "-p", "check=cd ci/.. && sh ./ci/check.sh")
	s.exec(0, nil, "--resume", "-p", "copy=ci/check.sh")
	s.expect(map[string]string{"git show --format= --name-only; cat one": "one\n1\n"})
}
