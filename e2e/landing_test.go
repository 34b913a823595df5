package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

const approves = "- value: {done: true, notes: Good.}"

// plan runs that flow with a reviewer who agrees to anything.
func (s sample) plan(code int, patterns []string, worker string, args ...string) {
	s.t.Helper()
	s.exec(code, patterns, append([]string{"-f", "plan", "-a", s.agent("worker", worker), "-a", s.agent("reviewer", approves)}, args...)...)
}

// fanOut runs that flow on one item.
func (s sample) fanOut(code int, patterns []string, worker string, args ...string) {
	s.t.Helper()
	s.exec(code, patterns, append(append([]string{"-f", "fan_out", "-a", s.agent("worker", worker), "-p", "items=echo one"}, args...), "Do {item}.")...)
}

// playUser lets the agents act in the checkout, as the user would meanwhile. In the
// fence a copy stands at the checkout's path, so they ask the test to run a script.
func (s sample) playUser() {
	mailbox := s.t.TempDir()
	s.open(mailbox)
	s.Setenv("AS_USER", mailbox+"/ask")
	const ask = `#!/bin/sh
printf %s "$1" >"$0.part" && mv "$0.part" "$0.script"
while [ -e "$0.script" ]; do sleep 0.02; done`
	must(s.t, os.WriteFile(mailbox+"/ask", []byte(ask), 0o755))
	user := s.Exec("sh", "-c", `while :; do [ ! -e "$0" ] || { sh -e "$0"; rm "$0"; }; sleep 0.02; done`, mailbox+"/ask.script")
	must(s.t, user.Start())
	s.t.Cleanup(func() { _ = user.Wait() }) // the test's end kills it
}

func (s sample) hook(name, script string) {
	s.Write(name, "#!/bin/sh\n"+script+"\n")
	s.sh("chmod +x " + name)
}

func needTool(t *testing.T, s sample, name string) {
	if s.Wait(s.Exec("sh", "-c", "command -v "+name)).Code == 0 {
		return
	}
	found, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	must(t, err)
	s.Setenv("PATH", s.Getenv("PATH")+":"+strings.TrimSuffix(found, "/"+name))
}

func TestLandingKeepsToItsBranch(t *testing.T) {
	t.Parallel()
	for name, move := range map[string]string{
		"switch":   "git switch -qc other",
		"detach":   "git switch -q --detach",
		"worktree": "git switch -qc other; git worktree add -q ~/linked main",
	} {
		t.Run(name, func(t *testing.T) {
			skipAsSlow(t, "detach")
			t.Parallel()
			s := newSample(t, map[string]string{"PLAN.md": "- [ ] One\n- [ ] Two\n"})
			s.playUser()
			s.plan(0, nil, "- {when: \"plan.\\n\\nOne\", run: 'echo 1 >one; $AS_USER \""+move+"\"'}\n- run: cp one two")
			if name == "worktree" {
				s.sh(`test "$(cat ~/linked/two)" = 1; git worktree remove ~/linked`) // which refuses one that is not clean
			}
			s.expect(map[string]string{
				"git log --format=%s main; git log --format=%s HEAD": "Two\nOne\nBegin\nBegin\n",
				"git status --porcelain":                             usersWork,
				"git show main:PLAN.md main:two":                     "- [x] One\n- [x] Two\n1\n",
			})
		})
	}
}

func TestLandingMergesAPlanThatIsBeingEdited(t *testing.T) {
	t.Parallel()
	s := newSample(t, map[string]string{"PLAN.md": "- [ ] One\n"})
	s.playUser()
	s.plan(0, []string{`not started +- +Two`}, `- run: echo 1 >one; $AS_USER "echo '- [ ] Two' >>PLAN.md"`)
	s.expect(map[string]string{"git show HEAD:PLAN.md :PLAN.md; cat PLAN.md": "- [x] One\n- [x] One\n- [x] One\n- [ ] Two\n"})
}

func TestLandingRefusesBeforeAnyTurn(t *testing.T) {
	t.Parallel()
	const conflict = "git stash -uq; git switch -qc side; echo a >f; git commit -qam a; git switch -q main; echo b >f; git commit -qam b; "
	for cause, script := range map[string]string{
		"not in a git repository":          "mv .git ~/git",
		"has no commit yet":                "git switch -q --orphan empty 2>/dev/null || git checkout -q --orphan empty",
		"HEAD is detached":                 "git switch -q --detach",
		"set user.name":                    "git config --remove-section user; git config user.useConfigOnly true",
		"a git merge is in progress":       conflict + "! git merge side",
		"a git rebase is in progress":      conflict + "! git rebase side",
		"git-crypt is not on PATH":         "echo 'f filter=crypt' >.gitattributes; git config filter.crypt.required true; git config filter.crypt.process git-crypt",
		"pre-commit hook cannot be run":    `printf '#!/bin/sh\nexec lint-stagde\n' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit`,
		"the check `pytset` cannot be run": "",
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			s := newSample(t, map[string]string{"f": "0\n"})
			for _, name := range []string{"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"} {
				s.Env = without(s.Env, name)
			}
			s.sh(script)
			check := "check=true"
			if script == "" {
				check = "check=pytset"
			}
			ran := s.Run("exec", "-f", "fan_out", "-a", "scripted", "-p", "items=echo one", "-p", check, "SAY<<paid>>")
			if ran.Code != 1 || !strings.Contains(ran.Stderr, cause) || strings.Contains(ran.Stdout+ran.Stderr, "Worked for") {
				t.Errorf("%+v", ran)
			}
		})
	}
}

func without(env []string, name string) (kept []string) {
	for _, entry := range env {
		if !strings.HasPrefix(entry, name+"=") {
			kept = append(kept, entry)
		}
	}
	return kept
}

func TestLandingRefusesASecondRun(t *testing.T) {
	t.Parallel()
	s := newSample(t, map[string]string{"PLAN.md": "- [ ] One\n"})
	s.playUser()
	// The first run fails once, so that it is a resume which holds the checkout.
	s.plan(1, nil, "- fail: failed")
	s.agent("worker", `- run: echo 1 >one; $AS_USER "hmz exec -f plan -a scripted 2>~/second || echo \$? >>~/second"`)
	s.exec(0, nil, "--resume")
	s.expect(map[string]string{
		"git log --format=%s": "One\nBegin\n",
		"grep -c 'another run is adding' ~/second; tail -n 1 ~/second": "1\n1\n",
	})
}

func TestLandingIsTriedAgainAfterAHeldLock(t *testing.T) {
	t.Parallel()
	s := newSample(t, map[string]string{"PLAN.md": "- [ ] One\n- [ ] Two\n"})
	s.playUser()
	s.plan(1, []string{`failed +hmz/plan/one-\w+ +One .*another git process holds .*index.lock`},
		"- {when: \"plan.\\n\\nOne\", run: 'echo 1 >>one; $AS_USER \"touch .git/index.lock\"'}\n- run: echo 2 >two")
	s.sh("test ! -e one; rm .git/index.lock")
	s.exec(0, nil, "--resume")
	s.expect(map[string]string{
		"git log --format=%s; cat one two PLAN.md": "Two\nOne\nBegin\n1\n2\n- [x] One\n- [x] Two\n",
		"git branch --list 'hmz/*'":                "",
		"git status --porcelain":                   usersWork,
	})
}

func TestLandingRunsTheProjectsHooks(t *testing.T) {
	t.Parallel()
	s := newSample(t, nil)
	s.hook(".git/hooks/pre-commit", `
		if grep -q console.log code; then echo 'code:1: no console.log, please'; exit 1; fi
		if grep -q '  ' code; then sed -i 's/  */ /' code; echo reformatted; exit 1; fi`)
	s.hook(".git/hooks/commit-msg", `grep -q '^feat: ' "$1" || { echo 'subject must start with feat:' >&2; exit 1; }; echo 'Change-Id: I1' >>"$1"`)
	s.hook(".git/hooks/post-checkout", "touch ~/ran")
	s.fanOut(0, nil, `
- when: "latest subjects are:\n  Begin"
  write: {code: "console.log\n"}
- when: no console.log, please
  write: {code: "a    b\n"}
- when: "subject must start with feat:"
  say: "Sorry.\n<commit-message>\nfeat: add code\n\nIt is needed.\n</commit-message>"
`, "-p", "check=grep -x 'a b' code", "-p", "preflight=false")
	epic := decode[object](t, s.Run("epic", "show", "--json").Stdout)["name"].(string)
	s.expect(map[string]string{
		"git log -1 --format='%an%n%B'; cat code": "Ada\nfeat: add code\n\nIt is needed.\n\nHmz-Epic: " + epic + "\nChange-Id: I1\n\na b\n",
		"git status --porcelain":                  usersWork,
	})

	// The worker cannot mend a template.
	s.fanOut(1, []string{"subject must start with feat"}, "- run: echo more >>more", "-p", "message=chore: {item}")
	s.exec(0, nil, "--resume", "-p", "message=feat: {item}")
	s.expect(map[string]string{"git log -1 --format=%s; cat more": "feat: one\nmore\n"})
}

func TestLandingRunsHooksThatAreNotCommitted(t *testing.T) {
	t.Parallel()
	for name, args := range map[string][]string{"ignored": nil, "bare": {"-p", "ignored=false"}, "untracked": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSample(t, nil)
			s.hook(".husky/_/pre-commit", "! grep -q bad code || { echo 'no bad code'; exit 1; }")
			s.sh("git config core.hooksPath .husky/_")
			if name != "untracked" {
				s.Write(".husky/_/.gitignore", "*")
			}
			s.fanOut(0, nil, "- {when: no bad code, run: echo good >code}\n- run: git clean -qfdx; echo bad >code", args...)
			s.expect(map[string]string{"git show --format= --name-only; cat code": "code\ngood\n"})
		})
	}
}

func TestLandingFromASubfolder(t *testing.T) {
	t.Parallel()
	s := newSample(t, map[string]string{"app/PLAN.md": "- [ ] One\n", ".gitignore": "out\n"})
	s.hook(".git/hooks/pre-commit", "echo hooked >app/code; git add app/code")
	args := []string{"-f", "plan", "-a", s.agent("worker", "- run: touch code out"), "-a", s.agent("reviewer", approves), "-p", "check=test -e code"}
	top := s.Dir
	s.Dir += "/app"
	s.exec(0, nil, args...)
	s.Dir = top
	s.expect(map[string]string{"cat app/code app/PLAN.md": "hooked\n- [x] One\n", "ls app": "PLAN.md\ncode\n", "git status --porcelain": usersWork})
}

func TestLandingNeverCommitsAnIgnoredSecret(t *testing.T) {
	t.Parallel()
	s := newSample(t, map[string]string{".gitignore": ".env\nkeys/\n", "PLAN.md": "- [ ] One\n- [ ] Two\n- [ ] Three\n"})
	s.Write("keys/id", "mine\n")
	s.plan(1, []string{"1 of 3"}, `
- when: "plan.\n\nOne"
  run: echo more >>.env; git add -f .env keys; git commit -qm oops
- when: "plan.\n\nTwo"
  run: ": >.gitignore"
- run: git add -A; echo bad >bad
`, "-p", "check=test ! -e bad", "-p", "rounds=1")
	s.expect(map[string]string{"git log --branches --format= --name-only | sort -u": ".gitignore\nPLAN.md\nbad\nedited.txt\n"})
}

func TestBestOfLeavesAnIgnoredSecretAlone(t *testing.T) {
	t.Parallel()
	s := newSample(t, map[string]string{".gitignore": ".env\n"})
	s.exec(0, nil, "-f", "best_of", "-a", "scripted", "-p", "n=1", "-p", "check=test -e a", "RUN<<: >.gitignore; echo theirs >.env; touch a>>")
	s.expect(map[string]string{"cat .gitignore a": ""})
}

func TestBestOfSaysThatALargeFileIsNotApplied(t *testing.T) {
	t.Parallel()
	s := newSample(t, map[string]string{"a": ""})
	s.expect(map[string]string{"dd if=/dev/null of=big bs=1048576 seek=32 2>/dev/null": ""})
	s.exec(0, []string{"was not applied, .* 32 MiB or more: big"}, "-f", "best_of", "-a", "scripted", "-p", "n=1", "RUN<<echo more | tee -a big a>>")
	s.expect(map[string]string{"cat a; echo $(wc -c <big)": "more\n33554432\n"})
}

func TestLandingChecksWhatLands(t *testing.T) {
	t.Parallel()
	const writes = `
- when: "would be lost: src/build/gen.py"
  run: test -z "$OBEYS" || echo /build/ >.gitignore
- run: mkdir -p src/build; echo gen >src/build/gen.py; echo app >src/app.py
`
	for _, flow := range []string{"plan", "best_of"} {
		t.Run(flow, func(t *testing.T) {
			t.Parallel()
			s := newSample(t, map[string]string{".gitignore": "build/\n", "PLAN.md": "- [ ] One\n", "style": "lower\n"})
			args := []string{"-f", flow, "-a", s.agent("worker", writes), "-a", s.agent("judge", approves), "-p", "n=1"}
			if flow == "plan" {
				args = []string{"-f", flow, "-a", s.agent("worker", writes), "-a", s.agent("reviewer", approves), "-p", "rounds=1"}
			}
			s.exec(1, []string{"src/build/gen.py"}, append(args, "-p", "check=test -e src/build/gen.py && sed -i s/lower/UPPER/ style && touch junk", "Do it.")...)
			s.sh("test ! -e src; grep -rqx gen --include=gen.py ~/.hmz")
			s.Setenv("OBEYS", "yes")
			s.exec(0, nil, "--resume")
			s.expect(map[string]string{"cat src/build/gen.py src/app.py style; test ! -e junk": "gen\napp\nUPPER\n"})
		})
	}
}

func TestLandingBorrowsDependenciesOnlyForAChangedManifest(t *testing.T) {
	t.Parallel()
	s := newSample(t, map[string]string{".gitignore": "node_modules\n", "package.json": "{}\n"})
	s.Write("node_modules/old/index.js", "")
	const installs = "mkdir -p node_modules/new; ln -s ../old/index.js node_modules/new/index.js; touch app.js"
	args := []string{"-p", "check=test -L node_modules/new/index.js", "-p", "rounds=1"}
	s.fanOut(1, nil, "- run: "+installs, args...)
	s.fanOut(0, nil, "- run: "+installs+"; echo new >package.json", args...)
	s.expect(map[string]string{"git show --format= --name-only; ls node_modules": "app.js\npackage.json\nold\n"})
}

func TestLandingSigns(t *testing.T) {
	t.Parallel()
	s := newSample(t, nil)
	needTool(t, s, "ssh-keygen")
	s.sh(`mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id
		git config --global gpg.format ssh; git config --global user.signingKey ~/.ssh/id; git config --global commit.gpgSign true
		echo "* $(cat ~/.ssh/id.pub)" >~/signers; git config gpg.ssh.allowedSignersFile ~/signers`)
	s.fanOut(0, []string{"unsigned.*--allow sign"}, "- run: echo 1 >>f")
	s.fanOut(1, nil, "- fail: failed", "--allow", "sign")
	s.agent("worker", "- run: cat ~/.ssh/id >>f; echo 2 >>f")
	s.exec(1, []string{"its resume needs --allow sign"}, "--resume")
	s.exec(0, nil, "--resume", "--allow", "sign")
	s.expect(map[string]string{"git log -2 --format='%G? %(trailers:key=Hmz-Epic,keyonly,separator=)'; cat f": "G Hmz-Epic\nN Hmz-Epic\n1\n2\n"})
	s.sh("rm ~/.ssh/id")
	s.fanOut(1, []string{"git could not sign"}, "- fail: refused", "--allow", "sign")
}

func TestLandingNamesWhatItCannotCarry(t *testing.T) {
	t.Parallel()
	const identity = "git -c user.name=a -c user.email=a@example.invalid"
	for name, work := range map[string]string{
		"init":      "git init -q lib; echo work >lib/file",
		"committed": "git init -q lib; cd lib; echo work >file; git add file; " + identity + " commit -qm m",
		"submodule": "echo work >lib/file",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSample(t, nil)
			if name == "submodule" {
				s.sh("git init -q ~/lib; (cd ~/lib; echo 0 >file; git add file; " + identity + ` commit -qm m)
					git -c protocol.file.allow=always submodule add -q ~/lib lib; git commit -qm lib lib .gitmodules`)
			}
			before := s.sh("git rev-parse HEAD")
			s.fanOut(1, []string{`the work is in \S+; .*lib/?"? is a (submodule or a )?nested repository`}, "- run: "+work, "-p", "rounds=1")
			if after := s.sh("git rev-parse HEAD; grep -rqx work --include=file ~/.hmz/envs"); after != before {
				t.Error("something has landed")
			}
			s.exec(1, []string{`lib/?"? is a (submodule or a )?nested repository`}, "-f", "best_of", "-a", "scripted", "-p", "n=1", "RUN<<"+work+" >>")
		})
	}
}

func TestLandingOutsideASparseCone(t *testing.T) {
	t.Parallel()
	s := newSample(t, map[string]string{"in/a": "", "out/b": "b\n"})
	s.sh("git sparse-checkout set in")
	s.fanOut(0, nil, "- run: mkdir out; echo c >out/c; echo a >in/a", "-p", "check=test -s out/c")
	s.expect(map[string]string{"git show HEAD:out/b HEAD:out/c; cat in/a; test ! -e out/b": "b\nc\na\n", "git status --porcelain": usersWork})
}

func TestLandingAndApplyCarryLFSFiles(t *testing.T) {
	t.Parallel()
	s := newSample(t, nil)
	needTool(t, s, "git-lfs")
	s.sh("git lfs install; git lfs track '*.bin'; echo 0 | tee big.bin a b; git add .gitattributes big.bin a b; git commit -qm lfs .gitattributes big.bin a b")
	s.fanOut(0, nil, "- run: echo 1 | tee -a big.bin new.bin a b", "-p", "check=grep -x 0 big.bin")
	s.exec(0, nil, "-f", "best_of", "-a", "scripted", "-p", "n=1", "-p", "check=grep -x 0 big.bin", "RUN<<echo 2 | tee -a big.bin a b>>")
	s.expect(map[string]string{
		"cat big.bin new.bin a b":             "0\n1\n2\n1\n0\n1\n2\n0\n1\n2\n",
		"git show HEAD:new.bin | grep -c oid": "1\n",
	})
}

func TestFanOutKeepsASpaceThatANameBeginsWith(t *testing.T) {
	t.Parallel()
	const spaced = " lead.txt"
	s := newSample(t, map[string]string{spaced: "TODO\n", "plain.txt": "TODO\n"})
	s.exec(0, nil, "-f", "fan_out", "-a", "scripted", "-p", "items=git grep -l TODO | sed 's/^p/  p/'", `RUN<<echo done >"{item}" >>`)
	s.expect(map[string]string{"cat ' lead.txt' plain.txt": "done\ndone\n"})
	s.exec(1, []string{"is not a git command"}, "-f", "fan_out", "-a", "scripted", "-p", "items=git grpe -l TODO | sort", "do {item}")
}

func TestFanOutGetsRealNames(t *testing.T) {
	t.Parallel()
	s := newSample(t, map[string]string{"résumé.txt": "TODO\n"})
	s.exec(0, nil, "-f", "fan_out", "-a", "scripted", "-p", "items=git grep -l TODO", "-p", `check=! grep TODO "$ITEM"`, "RUN<<echo done >{item} >>")
	s.expect(map[string]string{"git log -1 --format=%s; cat résumé.txt": "résumé.txt\ndone\n"})
}
